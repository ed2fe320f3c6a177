package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// workload is an owner that lost a pod.
type workload struct {
	snapshot.Ref
	namespace string
	// pods is all that it has had, oldest first.
	pods   []podHistory
	wanted stepCounts
	availability
	changed  string
	recovery measurement
	// short is set while it has too few Ready pods, because it was scaled up or because a survivor failed.
	short bool
	// survivors are the pods that failed while the victims were away, and survivorsBack is when that was over.
	survivors     []result.FailedSurvivor
	survivorsBack moment
	// placeholder is set if its pods only hold room for others, so that nobody misses them.
	placeholder bool
	// failure is why a Job has failed permanently since its pod was disrupted.
	failure string
}

func (e *evaluation) measureWorkloads() {
	byOwner := map[types.UID]*workload{}
	for _, v := range e.victims {
		w := byOwner[v.owner.UID]
		if w == nil {
			w = &workload{
				Ref: v.owner, namespace: v.before.Namespace, pods: e.PodsOf(v.owner.UID),
				survivorsBack: exactly(always), placeholder: v.before.Spec.Placeholder(),
			}
			byOwner[w.UID], e.workloads = w, append(e.workloads, w)
		}
		w.victims, v.workload = append(w.victims, v), w
	}
	slices.SortFunc(e.workloads, func(a, b *workload) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.UID, b.UID))
	})
	for _, w := range e.workloads {
		slices.SortStableFunc(w.pods, func(a, b podHistory) int { return cmp.Compare(a.Created(), b.Created()) })
		e.pair(w)
		w.wanted = e.wantedBy(w.UID, w.pods, w.victims[0].loss.From)
		w.availability = e.availabilityOf(e.newGroup(record.Pods, membersOf(w.pods), w.victims), w.wanted)
		if w.survivors = e.failedSurvivors(w); len(w.survivors) > 0 {
			// The harm lasts longer than the victims were away, so it is measured again over that longer time.
			w.survivorsBack = e.backToTarget(w)
			w.availability = e.availabilityOf(e.newGroup(record.Pods, w.members, w.victims), w.wanted)
		}
		w.changed = e.changesTo(w)
		e.judgeJob(w)
		e.excuse(w)
		e.followToSpot(w)
		for _, v := range w.victims {
			v.times = e.measurePod(v)
		}
		w.recovery = e.recoveryOf(w)
	}
}

// wantedBy is the count that an owner asks for. Where neither it nor its
// ReplicaSets tell, as with DaemonSets and most operators, it is the count that it had at a moment.
func (e *evaluation) wantedBy(owner types.UID, pods []podHistory, at time.Duration) stepCounts {
	controllers := e.ReplicaSetsOf(owner)
	if own := e.Workloads[owner]; own != nil && own.Last().Kind != snapshot.KindDaemonSet {
		controllers = []timeline.History[*snapshot.Workload]{own}
	}
	if len(controllers) == 0 {
		return constant(countFunc(pods, func(h podHistory) bool { return h.Created() < at && inactiveAt(h) >= at }))
	}
	wanted := constant(0)
	for _, history := range controllers {
		own := constant(0)
		for _, version := range history {
			own = own.then(version.At, version.Object.Wanted())
		}
		if deleted := history.Deleted(); deleted < never {
			own = own.then(deleted, 0)
		}
		wanted = wanted.with(own, add)
	}
	return wanted
}

func countFunc[T any](items []T, holds func(T) bool) (n int) {
	for _, item := range items {
		if holds(item) {
			n++
		}
	}
	return n
}

func (e *evaluation) changesTo(w *workload) string {
	if w.Kind == snapshot.KindJob {
		return ""
	}
	start := w.victims[0].loss.From
	var changes []string
	if was, now := w.wanted.at(start), w.wanted.last(); was != now {
		changes = append(changes, fmt.Sprintf("scaled from %d to %d", was, now))
	}
	rolling := slices.ContainsFunc(e.ReplicaSetsOf(w.UID), func(h timeline.History[*snapshot.Workload]) bool {
		return h.Created() >= start
	})
	if was, now := e.Workloads[w.UID].At(start), e.Workloads[w.UID].Last(); was != nil {
		rolling = rolling || was.Rolling || was.Revision != now.Revision ||
			was.Annotations[snapshot.Revision] != now.Annotations[snapshot.Revision]
	}
	if rolling {
		changes = append(changes, "rolled out")
	}
	return strings.Join(changes, " and ")
}

// excuse marks the victims that the verdict does not wait for.
func (e *evaluation) excuse(w *workload) {
	active := countFunc(w.pods, func(h podHistory) bool { return inactiveAt(h) == never })
	target := w.readyTarget()
	whole := active >= w.wanted.last() && w.ready.last() >= target
	for _, v := range w.victims {
		switch {
		case e.namespaceDeleted(w.namespace):
			v.excused = "its namespace is being deleted"
		case w.placeholder:
			v.excused = "it is a placeholder, which only holds room for other pods"
		case v.outcome == result.Blocked && v.loss.Observed:
			v.excused = "it was not disrupted"
		case v.outcome == result.Blocked, v.finishedEarly, w.failure != "":
		case !v.wasServing:
			v.excused = "it was not ready before"
		case v.outcome == result.Recovered:
		case w.Kind == snapshot.KindPod && v.preemptedBy != nil:
			v.final = true // nobody agreed to lose it
		case w.Kind == snapshot.KindPod:
			v.excused = "it has no owner to replace it"
		case v.outcome == result.NotReplaced && inactiveAt(v.history) < never && whole:
			v.excused = "its owner no longer wants it"
		}
	}
	scaledUp := w.Kind != snapshot.KindJob && w.before > 0 && w.wanted.last() > w.wanted.at(w.start())
	w.short = (scaledUp || len(w.survivors) > 0) && w.ready.last() < target && e.judges(w)
}

// judges reports whether the objectives apply to a workload.
func (e *evaluation) judges(w *workload) bool {
	return !w.placeholder && !e.namespaceDeleted(w.namespace)
}

// readyTarget is the number of Ready pods with which a workload is back to how it was.
func (w *workload) readyTarget() int {
	lacked := w.wanted.at(w.start()) - w.before
	if lacked <= 0 {
		return w.wanted.last()
	}
	// Where some pods were not Ready before, more replicas need not give more Ready pods.
	return min(w.wanted.last()-lacked, w.before)
}

// recoveryOf starts anew with each step that finds the workload recovered, so that the time between losses does not
// count.
func (e *evaluation) recoveryOf(w *workload) measurement {
	byStep := map[int][]*victim{}
	for _, v := range w.victims {
		if v.counts() || v.recovered.happened() {
			byStep[v.loss.Step] = append(byStep[v.loss.Step], v)
		}
	}
	if len(byStep) == 0 {
		return unmeasured(w.victims[0].excused)
	}
	var measurements []measurement
	first, back := notYet, always
	for _, step := range slices.Sorted(maps.Keys(byStep)) {
		began := notYet
		for _, v := range byStep[step] {
			began = earlier(began, v.disrupted)
		}
		if back < began.earliest && len(w.survivors) == 0 {
			first = began
		}
		first = earlier(first, began)
		for _, v := range byStep[step] {
			measurements, back = append(measurements, e.sinceDisruption(v, first, v.recovered)), max(back, v.recovered.latest)
		}
	}
	if w.short {
		measurements = append(measurements, e.between(first, notYet, "it has fewer ready pods than it now wants"))
	} else if len(w.survivors) > 0 && w.survivorsBack.happened() {
		measurements = append(measurements, e.between(first, w.survivorsBack, ""))
	}
	return longest(measurements)
}

func (w *workload) result() result.Workload {
	out := result.Workload{
		Namespace: w.namespace, Kind: w.Kind, Name: w.Name, Victims: len(w.victims),
		Wanted: w.wanted.last(), Changed: w.changed, Availability: w.export(), FailedSurvivors: w.survivors,
	}
	out.RecoverySeconds, out.RecoveryNote = w.recovery.export()
	return out
}
