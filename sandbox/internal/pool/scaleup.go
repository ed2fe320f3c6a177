package pool

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// expendableBelow is the priority under which a pod gets no node of its own.
const expendableBelow = -10

// scaleUp orders machines for the pods that the scheduler cannot place. Its events are worded as
// cluster-autoscaler's (processors/status/eventing_scale_up_processor.go) and GKE's.
func (m *Manager) scaleUp(ctx context.Context, pools []*pool) {
	pending := m.unschedulablePods()
	told := map[types.UID][]string{}
	for _, pod := range pending {
		told[pod.UID] = m.told[pod.UID]
	}
	if m.told = told; len(pending) == 0 || len(pools) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := m.imagine(ctx, "")
	before := map[*pool]int{}
	for _, p := range pools {
		before[p] = p.headcount()
	}

	orderedFrom := map[*corev1.Node]*pool{}
	triggered := map[*corev1.Pod]*pool{}
	for _, pod := range pending {
		node := t.place(pod, t.nodes)
		if node == nil {
			if p, ordered := m.orderFor(t, pod, pools); p != nil {
				node, orderedFrom[ordered] = ordered, p
			}
		}
		if p := orderedFrom[node]; p != nil {
			triggered[pod] = p
		}
	}
	for pod, p := range triggered {
		m.tell(pod, corev1.EventTypeNormal, "TriggeredScaleUp",
			fmt.Sprintf("pod triggered scale-up: [{%s %d->%d (max: %d)}]", p.name, before[p], p.headcount(), p.spec.max))
	}
}

// orderFor orders a node from the first pool that can help the pod, or tells the pod why none can.
func (m *Manager) orderFor(t *trial, pod *corev1.Pod, pools []*pool) (*pool, *corev1.Node) {
	objections := map[string]int{}
	for _, p := range pools {
		node, reasons := t.fittingNode(pod, p)
		switch {
		case node == nil:
		case p.full():
			reasons = []string{"max node group size reached"}
		case p.spec.stockOut:
			reasons = []string{"in backoff after failed scale-up"}
			m.tell(pod, corev1.EventTypeWarning, "FailedScaleUp", fmt.Sprintf(
				"Node scale up in zones %s associated with this pod failed: GCE out of resources. "+
					"Pod is at risk of not being scheduled.", node.Labels[corev1.LabelTopologyZone]))
		default:
			t.grow(p, node, pod)
			return p, node
		}
		for _, reason := range reasons {
			objections[reason]++
		}
	}
	var counted []string
	for _, reason := range slices.Sorted(maps.Keys(objections)) {
		counted = append(counted, fmt.Sprintf("%d %s", objections[reason], reason))
	}
	m.tell(pod, corev1.EventTypeNormal, "NotTriggerScaleUp", "pod didn't trigger scale-up: "+strings.Join(counted, ", "))
	return nil, nil
}

// headcount leaves out the machines that are leaving, and those that an upgrade adds for a while.
func (p *pool) headcount() int {
	if p.upgrade != nil {
		return p.target
	}
	return len(p.where((*instance).staying))
}

func (p *pool) full() bool {
	if p.upgrade != nil {
		return p.target >= p.spec.max
	}
	return len(p.instances) >= p.spec.max
}

func (m *Manager) tell(pod *corev1.Pod, kind, reason, message string) {
	if !slices.Contains(m.told[pod.UID], message) {
		m.told[pod.UID] = append(m.told[pod.UID], message)
		m.autoscalerEvents.Event(pod, kind, reason, message)
	}
}

// unschedulablePods come in the scheduler's order.
func (m *Manager) unschedulablePods() []*corev1.Pod {
	pods := slices.DeleteFunc(m.podsOn(""), func(pod *corev1.Pod) bool {
		_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
		return scheduled == nil || scheduled.Reason != corev1.PodReasonUnschedulable || pod.Status.NominatedNodeName != "" ||
			pod.DeletionTimestamp != nil || belongsToNode(pod) || corev1helpers.PodPriority(pod) < expendableBelow
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.UID, b.UID),
		)
	})
	return pods
}
