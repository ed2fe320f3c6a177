package judge

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// In some workloads only some pods are ever Ready, such as the leader of an election. Such a workload is back to
// how it was once a standby pod is Ready, and the victim's replacement has become a standby in turn.

// takeover is a standby pod that became Ready in a victim's place.
type takeover struct {
	by *snapshot.Pod
	// awaitUntil is how long the replacement is still given to become Ready by itself.
	awaitUntil time.Duration
}

// longestStartAwaited tells a standby from a pod that may only have been starting when the run began.
const longestStartAwaited = 2 * time.Minute

func (e *evaluation) findTakeovers(w *workload) {
	start := w.victims[0].loss.From - 1
	for _, pod := range w.pods {
		before := pod.At(start)
		if before == nil || !before.Active() || before.Ready {
			continue
		}
		if v := e.victimOf[before.UID]; v != nil && v.replacement != nil {
			pod = v.replacement // the standby was disrupted too
		}
		ready := e.readyAt(pod, start)
		if ready == never || inactiveAt(pod) < never || e.onDisruptedNode(pod.Last().Node, ready, start) {
			continue
		}
		i := slices.IndexFunc(w.victims, func(v *victim) bool {
			waiting := v.wasServing && v.replacement != nil && !v.recovered.happened() && !v.final
			return waiting && v.began <= ready && e.likeStandby(v.replacement, before) < never
		})
		if i < 0 {
			continue
		}
		v := w.victims[i]
		v.outcome, v.takeover.by = result.Recovered, pod.Last()
		standingBy := e.seen(record.Pods, e.likeStandby(v.replacement, before), time.Time{})
		v.recovered = e.readySeen(pod, ready).after(standingBy).after(v.disrupted)
		if took := pod.Last().ReadySince.Sub(pod.Last().Created); took < longestStartAwaited {
			v.takeover.awaitUntil = v.replacement.Created() + took + e.Header.Settle
		}
	}
}

// likeStandby is when a replacement got as far as a standby had been: running with no crash, or only created.
func (e *evaluation) likeStandby(replacement podHistory, standby *snapshot.Pod) time.Duration {
	if standby.Phase != corev1.PodRunning {
		return replacement.Created()
	}
	now := replacement.Last()
	if now.Phase != corev1.PodRunning || now.Restarts() > 0 || e.onDisruptedNode(now.Node, e.Now, replacement.Created()) {
		return never
	}
	return replacement.First(func(p *snapshot.Pod) bool { return p.Phase == corev1.PodRunning })
}
