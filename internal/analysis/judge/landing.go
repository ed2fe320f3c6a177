package judge

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// nodeOf is empty for a pod that is not bound.
func (t *trial) nodeOf(pod podHistory) timeline.History[*snapshot.Node] {
	return t.NodeNamed(pod.Last().Node, pod.First(bound))
}

func (t *trial) onSpot(pod podHistory) bool {
	node := t.nodeOf(pod).Last()
	return node != nil && provider.Identify(node).Spot
}

// usable is when a new node could first take pods.
func usable(node timeline.History[*snapshot.Node]) time.Duration {
	return node.First(func(n *snapshot.Node) bool {
		return n.IsReady() && !slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
	})
}

func (t *trial) landing(v *victim) *result.Replacement {
	if v.replacement == nil {
		return nil
	}
	pod := v.replacement.Last()
	out := &result.Replacement{Name: pod.Name, UID: string(pod.UID), Node: pod.Node, Restarts: pod.Restarts()}
	history := t.nodeOf(v.replacement)
	node := history.Last()
	if node == nil {
		return out
	}
	id := provider.Identify(node)
	out.Capacity, out.Pool, out.Zone = "on-demand", id.Pool, node.Zone()
	if id.Spot {
		out.Capacity = "spot"
	}
	out.ComputeClass, out.ComputeClassRule = node.Labels[provider.ComputeClassLabel], node.Annotations[snapshot.ComputeClassRule]
	if ready := usable(history); history.Created() > always && ready < never {
		out.NewNode, out.NodeSeconds = true, new(seconds(max(ready-v.disrupted.at, 0)))
	}
	return out
}

// followToSpot finds, for each replacement that fell back to on-demand, the pod that later took its place on spot.
func (t *trial) followToSpot(w *workload) {
	claimed := map[types.UID]bool{}
	for _, v := range w.victims {
		if v.replacement != nil {
			claimed[v.replacement.Last().UID] = true
		}
	}
	for _, v := range w.victims {
		v.fellBack = v.recovered.came() && !v.inPlace && provider.Identify(v.loss.node).Spot && !t.onSpot(v.replacement)
		if !v.fellBack || left(v.replacement) == never {
			continue
		}
		for _, pod := range w.pods {
			if pod.Created() > v.replacement.Created() && !claimed[pod.Last().UID] && t.onSpot(pod) && t.readyAt(pod, always) < never {
				claimed[pod.Last().UID], v.returned = true, t.readySeen(pod, t.readyAt(pod, always))
				break
			}
		}
	}
}
