// Package writer is the one place that writes to a cluster. It opens only with the
// lock, applies the guards, records each act, and can undo what can be undone.
package writer

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/state"
)

// fieldManager lets a node's managedFields tell our cordon from anyone else's.
const fieldManager = "spotchaos"

// maxConcurrentWrites lets a full node's pods go at once. Thousands of writes at once would go no
// faster, and would starve the API server's other clients, our own lock among them.
const maxConcurrentWrites = 128

const (
	// undoTimeout is long, because an undo must outlast a short outage of the API server.
	undoTimeout = time.Minute
	// optionalWriteTimeout limits a write that a run can do without.
	optionalWriteTimeout = 5 * time.Second
)

// Journal is where acts are recorded.
type Journal interface {
	Now(record.Entry)
	Flush() error
}

// Writer writes for one run.
type Writer struct {
	conn    *kube.Connection
	lock    *lock
	journal Journal
	// slots bounds the writes to pods that are under way.
	slots *semaphore.Weighted

	mu sync.Mutex
	// cordoned is the nodes that may bear our cordon, and taken those that a command was run for.
	cordoned, interrupted snapshot.Set[*snapshot.Node]
	targets               map[types.UID]*targetPod
	// marksPods is set once a pod may bear a mark of ours.
	marksPods bool
	// unanswered holds, by the node's UID, the resourceVersion of a cordon that may yet land.
	unanswered sync.Map
}

type targetPod struct {
	ended chan struct{}
	end   func()
}

// Open takes the lock. lost is called if it is lost, from which moment the door only undoes.
func Open(ctx context.Context, conn *kube.Connection, owner state.Owner, lost func(error)) (*Writer, error) {
	l, err := acquire(ctx, conn, owner, lost)
	if err != nil {
		return nil, err
	}
	return newWriter(conn, l), nil
}

func newWriter(conn *kube.Connection, l *lock) *Writer {
	return &Writer{
		conn: conn, lock: l, journal: noJournal{}, slots: semaphore.NewWeighted(maxConcurrentWrites), targets: map[types.UID]*targetPod{},
		cordoned: snapshot.Set[*snapshot.Node]{}, interrupted: snapshot.Set[*snapshot.Node]{},
	}
}

// SetJournal must come before any disruption.
func (w *Writer) SetJournal(journal Journal) { w.journal = journal }

// noJournal serves a door that only cleans up.
type noJournal struct{}

func (noJournal) Now(record.Entry) {}
func (noJournal) Flush() error     { return errors.New("no recording is open") }

// Close releases the lock. It goes on after ctx is cancelled.
func (w *Writer) Close(ctx context.Context) error { return w.lock.release(ctx) }

// OnPodEvent tells the door what the watch has shown.
func (w *Writer) OnPodEvent(change snapshot.Change) {
	if pod := change.Pod; pod != nil && (change.Gone || pod.Finished()) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if v := w.targets[pod.UID]; v != nil {
			v.end()
		}
	}
}

// whenSlotIsFree makes a write once few enough others are under way.
func (w *Writer) whenSlotIsFree(ctx context.Context, write func() error) error {
	if w.slots.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer w.slots.Release(1)
	return write()
}

// begin is the check before every disruption: the lock is ours, and the act is on disk.
func (w *Writer) begin(ctx context.Context, act record.Act) error {
	if err := errors.Join(context.Cause(ctx), w.lock.check()); err != nil {
		return err
	}
	w.recordAct(act, record.Sent, "")
	return w.journal.Flush()
}

func (w *Writer) recordAct(act record.Act, state record.ActState, detail string) {
	act.State, act.Detail = state, detail
	w.journal.Now(record.Entry{Act: &act})
}
