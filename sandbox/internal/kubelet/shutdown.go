package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/kubernetes/pkg/util/taints"
)

// shutDown is the graceful node shutdown of nodeshutdown/nodeshutdown_manager.go. The cloud cuts
// the power at the end of the window, whatever still runs.
func (m *machine) shutDown(window, critical time.Duration) {
	time.AfterFunc(window, m.powerOff)
	m.nodeEvent(corev1.EventTypeNormal, "Shutdown", "Shutdown manager detected shutdown event")
	m.nodeEvent(corev1.EventTypeNormal, "NodeNotReady", "Node %s status is now: NodeNotReady", m.name)
	m.awaitNotReady()

	ordinaryPods, criticalPods := m.workersByPriority()
	m.stopGroup(ordinaryPods, window-critical)
	m.stopGroup(criticalPods, critical)
}

// awaitNotReady keeps the replacement of a pod that exits at once from being sent back here. A real
// pod takes longer to stop than the node's status takes to write.
func (m *machine) awaitNotReady() {
	ctx, cancel := context.WithTimeout(m.registered, time.Second)
	defer cancel()
	m.awaitNode(ctx, func(node *corev1.Node) bool {
		return taints.TaintKeyExists(node.Spec.Taints, corev1.TaintNodeNotReady)
	})
}

func (m *machine) workersByPriority() (ordinary, critical []*worker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.workers {
		if corev1helpers.PodPriority(w.admitted) >= scheduling.SystemCriticalPriority {
			critical = append(critical, w)
		} else {
			ordinary = append(ordinary, w)
		}
	}
	return ordinary, critical
}

// stopGroup returns when the pods have stopped or their budget is spent.
func (m *machine) stopGroup(workers []*worker, budget time.Duration) {
	ctx, cancel := context.WithTimeout(m.power, budget)
	defer cancel()
	for _, w := range workers {
		w.end(nodeShutdown(min(ownGrace(w.admitted), budget)))
	}
	for _, w := range workers {
		receive(ctx, w.stopped)
	}
}
