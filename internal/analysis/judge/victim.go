package judge

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// victim is a pod on a node that was taken, or a pod elsewhere that had to make room for a replacement.
type victim struct {
	loss    *loss
	history podHistory
	// before is the pod just before its node was taken.
	before    *snapshot.Pod
	owner     snapshot.Ref
	workload  *workload
	disrupted moment
	// began is a moment just before any watch can have shown the disruption.
	began      time.Duration
	wasServing bool
	// refused is the first eviction that a budget refused, and gaveUp is set if the drain left it at that.
	refused time.Duration
	gaveUp  bool
	stop    stop
	// preemptedBy is the replacement that this pod had to make room for.
	preemptedBy *snapshot.Pod

	replacement podHistory
	inPlace     bool
	recovered   moment
	outcome     result.Outcome
	// availableAt is when its replacement will have been Ready for minReadySeconds.
	availableAt time.Duration
	takeover    takeover
	// final is set when waiting longer cannot change the outcome.
	final   bool
	excused string
	// finishedEarly is set for a Job's pod whose stop passed, or would pass, for success.
	finishedEarly bool

	figures      podFigures
	fellBack     bool
	returned     moment
	deadEndpoint []figure
	budgets      []string
}

func (t *trial) findVictims() {
	for _, l := range t.losses {
		for _, history := range t.candidates(l) {
			if v := t.newVictim(l, history); v != nil {
				t.victimOf[v.before.UID] = v // a pod that outlasted one step belongs to the next
			}
		}
	}
	t.victims = slices.SortedFunc(maps.Values(t.victimOf), byStepAndName)
}

func byStepAndName(a, b *victim) int {
	return cmp.Or(cmp.Compare(a.loss.Step, b.loss.Step), snapshot.ByName(a.before, b.before))
}

// candidates are the pods that a method chose, or all that a machine may have taken with it.
func (t *trial) candidates(l *loss) []podHistory {
	chosen := make(map[types.UID]bool, len(l.Victims))
	for _, uid := range l.Victims {
		chosen[uid] = true
	}
	return slices.DeleteFunc(t.PodsOn(l.node.Name), func(h podHistory) bool {
		if earlierStep := t.victimOf[h.Last().UID]; earlierStep != nil && earlierStep.disrupted.at < l.From {
			return true
		}
		if !l.Observed {
			return !chosen[h.Last().UID]
		}
		// A pod that is still there when a drained node is used again was not hit, whatever happens to it later.
		outlasted := !l.stops.came() && l.To < never && left(h) > l.To
		return h.Last().NodeAgent() || outlasted || left(h) < l.From || h.First(bound) > min(l.stops.latest, l.To)
	})
}

func bound(p *snapshot.Pod) bool { return p.Node != "" }

// left is when a pod stopped counting as a replica.
func left(h podHistory) time.Duration {
	return min(h.First(func(p *snapshot.Pod) bool { return !p.Active() }), h.Deleted())
}

// newVictim returns nil for a pod that finished its work before anything touched it.
func (t *trial) newVictim(l *loss, h podHistory) *victim {
	v := &victim{loss: l, history: h, before: h.At(max(l.From-1, h.First(bound))), recovered: notYet, returned: notYet, availableAt: always}
	if v.before == nil {
		v.before = h.Last()
	}
	v.owner = t.OwnerOf(v.before)
	uid := v.before.UID

	shown := min(left(h), h.First(func(p *snapshot.Pod) bool { return p.Annotations[snapshot.DeadlineMark] != "" }))
	cause := t.seen(record.Process, t.firstAct(uid, l.From, record.Done, record.Evict, record.Delete, record.Deadline), time.Time{})
	if l.Observed {
		cause = l.stops
	} else if t.behind.Contains(cause.at) {
		cause.earliest = min(cause.earliest, t.lastSent(uid, cause.at)) // a server that is late with its watch may be so with its reply
	}
	if last := h.At(shown); last != nil && shown < cause.at && last.Phase == corev1.PodSucceeded && !last.Deleting && last.Disruption == "" {
		return nil
	}
	v.disrupted = t.seen(record.Pods, shown, time.Time{})
	if cause.came() && cause.at <= v.disrupted.at {
		v.disrupted = cause
	}
	if !l.Observed {
		v.disrupted = v.disrupted.after(exactly(l.From))
	}
	// Watches race each other, so an endpoint can be seen to go a little before its pod.
	v.began = max(l.From, min(v.disrupted.earliest, t.Now)-time.Second) - 1
	v.wasServing = v.before.Serving() || h.At(v.began) != nil && h.At(v.began).Serving()
	v.refused = min(t.firstAct(uid, l.From, record.Blocked, record.Evict), t.firstAct(uid, l.From, record.Overlap, record.Evict))
	v.gaveUp = t.firstAct(uid, l.From, record.GaveUp, record.Evict) < never
	v.stop = t.stopOf(v)
	return v
}

func (t *trial) firstAct(uid types.UID, from time.Duration, state record.ActState, verbs ...record.Verb) time.Duration {
	for _, act := range t.Acts[uid] {
		if act.At >= from && act.Value.State == state && slices.Contains(verbs, act.Value.Verb) {
			return act.At
		}
	}
	return never
}

// lastSent is when the request that was answered at a moment went out.
func (t *trial) lastSent(uid types.UID, answered time.Duration) time.Duration {
	for _, act := range slices.Backward(t.Acts[uid]) {
		if act.At <= answered && act.Value.State == record.Sent {
			return act.At
		}
	}
	return answered
}

// counts reports whether the verdict waits for this victim to return.
func (v *victim) counts() bool { return v.excused == "" }

func (t *trial) blocked(v *victim) figure {
	switch {
	case v.loss.Observed:
		return unmeasured("refused evictions cannot be seen from outside")
	case v.refused < v.disrupted.at:
		f := t.between(exactly(v.refused), v.disrupted, "its eviction was never allowed")
		if gaveUp := t.firstAct(v.before.UID, v.refused, record.GaveUp, record.Evict); !f.known && gaveUp < never {
			f.least = gaveUp - v.refused
		}
		return f
	case !v.disrupted.came():
		return unmeasured("it was not disrupted")
	}
	return measured(0)
}

// spared lists the pods that a run's scope left on its nodes.
func (t *trial) spared() (spared []result.SparedPod) {
	var pods []*snapshot.Pod
	for _, l := range t.losses {
		for _, h := range t.PodsOn(l.node.Name) {
			pod := h.At(l.From)
			if !l.Observed && pod != nil && bound(pod) && pod.Active() && !pod.NodeAgent() && !slices.Contains(l.Victims, pod.UID) {
				pods = append(pods, pod)
			}
		}
	}
	slices.SortFunc(pods, snapshot.ByName)
	for _, pod := range slices.CompactFunc(pods, func(a, b *snapshot.Pod) bool { return a.UID == b.UID }) {
		spared = append(spared, result.SparedPod{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Node, Workload: t.OwnerOf(pod).String()})
	}
	return spared
}
