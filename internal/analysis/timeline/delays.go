package timeline

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// A busy API server can keep a watch open and still deliver its events a minute late. We can only notice that from
// a change whose true time is known: one of our own writes, or the creation of a pod.

const (
	// exactWithin is the error that an exact measurement may have.
	exactWithin = 50 * time.Millisecond
	// apiClockError is a second for the API's whole seconds, and the rest for our reading of its clock.
	apiClockError = 2500 * time.Millisecond
	// overloaded is the lag of the pod watch above which all watches are treated as delayed.
	overloaded = time.Second
	// lagsToCatchUp says how long a delayed watch is assumed to need to catch up, as a multiple of its lag.
	lagsToCatchUp = 2
)

// lags holds the evidence that watches were delayed.
type lags struct {
	pods, all Spans
	// unseen holds the writes that have been answered, and that the watch has yet to show.
	unseen map[types.UID]write
	// newest is the latest creation time that the watch has shown.
	newest snapshot.Stamp
	bursts []Burst
}

// Burst is a time in which the pod watch has lagged, and has not been quiet since. A lag below apiClockError shows only
// in our own writes, so it may go on unseen after the last of them.
type Burst struct {
	Span
	// MostLag is how late a change is assumed to be at the most. The burst ends when no change comes for that long.
	MostLag time.Duration
}

// Bursts are in order, and do not overlap.
func (tl *Timeline) Bursts() []Burst { return tl.lags.bursts }

// extendBurst notes a change of a pod, whose lag is 0 if none is known.
func (l *lags) extendBurst(at, lag time.Duration) {
	if len(l.bursts) == 0 || l.bursts[len(l.bursts)-1].To < at {
		if lag == 0 {
			return
		}
		l.bursts = append(l.bursts, Burst{Span: Span{From: at}})
	}
	last := &l.bursts[len(l.bursts)-1]
	last.MostLag = max(last.MostLag, min(lagsToCatchUp*lag, apiClockError))
	last.To = at + last.MostLag
}

// write took effect between its request and its reply.
type write struct {
	Span
	verb record.Verb
}

func (w write) isVisibleIn(pod *snapshot.Pod, gone bool) bool {
	return gone || pod.Deleting || (w.verb == record.Deadline && pod.Annotations[snapshot.DeadlineMark] != "")
}

// expect is called before an act joins the others.
func (tl *Timeline) expect(at time.Duration, act *record.Act) {
	uid := act.Object.UID
	acts, history := tl.Acts[uid], tl.Pods[uid]
	_, waiting := tl.lags.unseen[uid]
	disrupts := act.Verb == record.Evict || act.Verb == record.Delete || act.Verb == record.Deadline
	if waiting || !disrupts || act.State != record.Done || len(acts) == 0 || len(history) == 0 {
		return
	}
	if w := (write{Span{acts[len(acts)-1].At, at}, act.Verb}); !w.isVisibleIn(history.Last(), history.Deleted() < Never) {
		tl.lags.unseen[uid] = w
	}
}

// noteLag is called before a pod's change joins its history.
func (tl *Timeline) noteLag(at time.Duration, pod *snapshot.Pod, gone bool) {
	tl.lags.extendBurst(at, 0)
	if w, waiting := tl.lags.unseen[pod.UID]; waiting && w.isVisibleIn(pod, gone) {
		delete(tl.lags.unseen, pod.UID)
		if behind, lag := tl.arrived(at, w.Span); lag > overloaded {
			tl.lags.all = tl.lags.all.Plus(behind)
		}
	}
	// A slow admission webhook looks the same, so this casts no doubt on other watches.
	if tl.Pods[pod.UID] == nil && pod.Created != 0 {
		tl.lags.newest = max(tl.lags.newest, pod.Created)
		created := tl.Offset(tl.lags.newest.Time()) - tl.Header.ServerAhead
		tl.arrived(at, Span{created, created + apiClockError})
	}
}

// arrived records a lag that no broken watch or paused process explains.
func (tl *Timeline) arrived(at time.Duration, happened Span) (behind Span, lag time.Duration) {
	if at-happened.To <= exactWithin {
		return Span{}, 0
	}
	broken, _ := tl.recordedGaps(record.Pods)
	lag = Spans{{happened.To, at}}.Minus(broken).Total()
	behind = Span{happened.From, at + lagsToCatchUp*lag}
	if lag > exactWithin {
		tl.lags.pods = tl.lags.pods.Plus(behind)
		tl.lags.extendBurst(at, lag)
	}
	return behind, lag
}

// DelaysOf gives the times in which a watch is assumed to have been delayed. The last ends Never while a write is
// long overdue.
func (tl *Timeline) DelaysOf(watch record.Watch) Spans {
	if watch == record.Process {
		return nil
	}
	overdue := Span{Never, Never}
	for _, w := range tl.lags.unseen {
		if tl.Now-w.To > overloaded {
			overdue.From = min(overdue.From, w.From)
		}
	}
	if watch == record.Pods {
		return tl.lags.pods.Plus(overdue)
	}
	return tl.lags.all.Plus(overdue)
}
