package judge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
)

// vacancy is a place that a victim left, from a moment on.
type vacancy struct {
	victim *victim
	opens  time.Duration
}

// pair gives each of a workload's new pods to at most one victim. Nothing in
// the API links the two, so a new pod takes the oldest place that was open when
// it was created, and that it can fill. If it dies unready, the place opens again.
func (t *trial) pair(w *workload) {
	vacancies := map[string][]vacancy{}
	for _, v := range w.victims {
		v.outcome = result.NotReplaced
		switch {
		case !v.disrupted.came():
			v.outcome = result.Blocked
		case t.restartedInPlace(v):
		case left(v.history) < never:
			place := placeOf(w.Kind, v.before)
			vacancies[place] = append(vacancies[place], vacancy{v, left(v.history)})
		}
	}
	for _, queue := range vacancies {
		slices.SortStableFunc(queue, byClaim)
	}
	for _, pod := range w.pods {
		place := placeOf(w.Kind, pod.Last())
		queue := vacancies[place]
		open := func(v vacancy) bool { return v.opens <= pod.Created() && v.victim.before.UID != pod.Last().UID }
		i := slices.IndexFunc(queue, func(v vacancy) bool { return open(v) && v.victim.before.Name == pod.Last().Name })
		if i < 0 {
			i = slices.IndexFunc(queue, open)
		}
		switch {
		case i < 0:
		case t.fill(queue[i].victim, pod):
			vacancies[place] = slices.Delete(queue, i, i+1)
		default:
			queue[i].opens = left(pod)
		}
	}
	t.favourServing(w)
	t.findTakeovers(w)
}

func byClaim(a, b vacancy) int {
	if a.victim.wasServing != b.victim.wasServing {
		if a.victim.wasServing {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.opens, b.opens)
}

// placeOf is equal for pods of one owner that can stand in for each other.
func placeOf(ownerKind string, pod *snapshot.Pod) string {
	switch ownerKind {
	case snapshot.KindStatefulSet:
		return pod.Name
	case snapshot.KindJob:
		return pod.Annotations[batchv1.JobCompletionIndexAnnotation]
	}
	if pod.Owner == nil || pod.Owner.Kind == snapshot.KindReplicaSet || pod.Owner.Kind == snapshot.KindReplicationController {
		return ""
	}
	// An operator may run pods of several roles.
	return strings.Join(lists.Map(pod.Spec.Containers, func(c corev1.Container) string { return c.Name }), " ")
}

// fill makes a pod the victim's replacement, unless it went before it was of any use.
func (t *trial) fill(v *victim, pod podHistory) bool {
	ready := t.readyAt(pod, always)
	onTaken := ready < never && t.onTakenNode(pod.Last().Node, ready, v.disrupted.at)
	if (ready == never || onTaken) && left(pod) < never {
		return false
	}
	v.replacement, v.recovered, v.final, v.availableAt = pod, notYet, false, always
	switch {
	case onTaken:
		v.outcome, v.final = result.SameNode, true
	case ready < never:
		v.outcome, v.recovered = result.Recovered, t.readySeen(pod, ready).after(v.disrupted)
		if minReady := t.minReadyOf(pod); minReady > 0 && left(pod) == never {
			v.availableAt = ready + minReady
		}
	case pod.Last().Phase == corev1.PodRunning:
		v.outcome = result.NotReady
	default:
		v.outcome = result.Pending
	}
	return true
}

// readyAt is when a pod became Ready to stay so, from a moment on. A flicker is no recovery, and nor is a pod
// that has since broken. A pod has to stay Ready for the settle time, and for its owner's minReadySeconds.
func (t *trial) readyAt(pod podHistory, from time.Duration) time.Duration {
	released := pod.First(func(p *snapshot.Pod) bool { return p.Deleting || p.Phase == corev1.PodSucceeded })
	released = min(released, pod.Deleted())
	if v := t.victimOf[pod.Last().UID]; v != nil && v.disrupted.came() {
		released = min(released, v.began)
	}
	if released == never && pod.Last().Active() && !pod.Last().Ready {
		return never
	}
	minReady := t.minReadyOf(pod)
	for i, ready := range pod.While((*snapshot.Pod).Serving).Within(span{From: from, To: never}) {
		// A pod that has already failed once is not trusted until it has lasted.
		onTrial := i > 0 && ready.To == never && t.Now-ready.From < minReady
		lasted := ready.To >= released || ready.To-ready.From >= max(t.Header.Settle, minReady)
		if lasted && !onTrial {
			return ready.From
		}
	}
	// A short Job can succeed without ever being seen ready.
	return pod.First(func(p *snapshot.Pod) bool { return p.Phase == corev1.PodSucceeded && !p.Deleting && p.Disruption == "" })
}

// minReadyOf is how long a pod must be Ready before its owner counts it as available.
func (t *trial) minReadyOf(pod podHistory) time.Duration {
	if owner := t.Workloads[t.OwnerOf(pod.Last()).UID].Last(); owner != nil {
		return time.Duration(owner.MinReadySeconds) * time.Second
	}
	return 0
}

func (t *trial) readySeen(pod podHistory, stamp time.Duration) moment {
	if version := pod.At(stamp); version != nil && version.Ready {
		return t.seen(record.Pods, stamp, version.ReadySince.Time())
	}
	return t.seen(record.Pods, stamp, time.Time{})
}

// restartedInPlace settles a victim that kept its UID, on a machine that came back under its node's name.
func (t *trial) restartedInPlace(v *victim) bool {
	if !v.loss.Observed || v.loss.detected == never {
		return false
	}
	again := v.history.FirstFrom(v.loss.detected, func(p *snapshot.Pod) bool {
		return p.Serving() && (p.ReadySince != v.before.ReadySince || p.Restarts() > v.before.Restarts())
	})
	if again < never {
		v.inPlace, v.outcome, v.recovered = true, result.Recovered, t.readySeen(v.history, again).after(v.disrupted)
	}
	return v.inPlace
}

// favourServing trades replacements, so that a replica that was broken before
// does not hold the good one while one that was serving waits on the bad.
func (t *trial) favourServing(w *workload) {
	for _, broken := range w.victims {
		if broken.wasServing || broken.outcome != result.Recovered || broken.inPlace {
			continue
		}
		good := broken.replacement
		i := slices.IndexFunc(w.victims, func(v *victim) bool {
			return v.wasServing && v.replacement != nil && !v.recovered.came() && !v.final &&
				placeOf(w.Kind, v.before) == placeOf(w.Kind, broken.before) &&
				left(v.history) <= good.Created() && left(broken.history) <= v.replacement.Created()
		})
		if i >= 0 {
			bad := w.victims[i].replacement
			t.fill(w.victims[i], good)
			t.fill(broken, bad)
		}
	}
}
