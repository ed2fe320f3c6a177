// Package writer is the one place that writes to a cluster. It opens only with the
// lock, applies the guards, records each act, and can undo what can be undone.
package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// fieldManager lets a node's managedFields tell our cordon from anyone else's.
const fieldManager = "spotchaos"

// maxUnderWay lets a full node's pods go at once. Thousands of writes at once would go no
// faster, and would starve the API server's other clients, our own lock among them.
const maxUnderWay = 128

// Journal is where acts are recorded.
type Journal interface {
	Now(record.Entry)
	Flush() error
}

// Door writes for one run.
type Door struct {
	conn    *kube.Connection
	lock    *lock
	journal Journal
	// turns bounds the writes to pods that are under way.
	turns *semaphore.Weighted

	mu sync.Mutex
	// held is the nodes that may bear our cordon, and taken those that a command was run for.
	held, taken snapshot.Set[*snapshot.Node]
	victims     map[types.UID]*victim
	// marksPods is set once a pod may bear a mark of ours.
	marksPods bool
	// unanswered holds, by the node's UID, the resourceVersion of a cordon that may yet land.
	unanswered sync.Map
}

type victim struct {
	ended chan struct{}
	end   func()
}

// Open takes the lock. lost is called if it is lost, from which moment the door only undoes.
func Open(ctx context.Context, conn *kube.Connection, claim Claim, lost func(error)) (*Door, error) {
	l, err := acquire(ctx, conn, claim, lost)
	if err != nil {
		return nil, err
	}
	return newDoor(conn, l), nil
}

func newDoor(conn *kube.Connection, l *lock) *Door {
	return &Door{
		conn: conn, lock: l, journal: noJournal{}, turns: semaphore.NewWeighted(maxUnderWay), victims: map[types.UID]*victim{},
		held: snapshot.Set[*snapshot.Node]{}, taken: snapshot.Set[*snapshot.Node]{},
	}
}

// RecordIn must come before any disruption.
func (d *Door) RecordIn(journal Journal) { d.journal = journal }

// noJournal serves a door that only cleans up.
type noJournal struct{}

func (noJournal) Now(record.Entry) {}
func (noJournal) Flush() error     { return errors.New("no recording is open") }

// Close releases the lock. It goes on after ctx is cancelled.
func (d *Door) Close(ctx context.Context) error { return d.lock.release(ctx) }

// Saw tells the door what the watch has shown.
func (d *Door) Saw(change snapshot.Change) {
	if pod := change.Pod; pod != nil && (change.Gone || pod.Finished()) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if v := d.victims[pod.UID]; v != nil {
			v.end()
		}
	}
}

// inTurn makes a write once few enough others are under way.
func (d *Door) inTurn(ctx context.Context, write func() error) error {
	if d.turns.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer d.turns.Release(1)
	return write()
}

// begin is the check before every disruption: the lock is ours, and the act is on disk.
func (d *Door) begin(ctx context.Context, act record.Act) error {
	if err := errors.Join(context.Cause(ctx), d.lock.check()); err != nil {
		return err
	}
	d.note(act, record.Sent, "")
	return d.journal.Flush()
}

func (d *Door) note(act record.Act, state record.ActState, detail string) {
	act.State, act.Detail = state, detail
	d.journal.Now(record.Entry{Act: &act})
}

// mark is the value of our annotations: all that another computer needs to undo them.
type mark struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	// Lock is the namespace of the Lease that the run holds while it lives.
	Lock string    `json:"lock"`
	By   string    `json:"by"`
	At   time.Time `json:"at"`
}

const markVersion = 1

func (d *Door) newMark() string {
	claim := d.lock.Claim
	encoded, _ := json.Marshal(mark{markVersion, claim.Run, claim.Namespace, claim.By, time.Now().UTC().Truncate(time.Second)}) // plain fields
	return string(encoded)
}

func parseMark(value string) (mark, error) {
	var m mark
	if err := json.Unmarshal([]byte(value), &m); err != nil || m.Version < 1 {
		return m, errors.New("its mark cannot be read")
	}
	if m.Version > markVersion {
		return m, fmt.Errorf("its mark is from a newer spotchaos (version %d)", m.Version)
	}
	return m, nil
}
