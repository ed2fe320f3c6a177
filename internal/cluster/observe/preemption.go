package observe

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// LastPreemption finds the latest trace of a real preemption: an Event on a node, which the cluster keeps for an
// hour, or a pod that a shutdown left behind. The time is zero if there is none.
func LastPreemption(ctx context.Context, conn *kube.Connection) (node string, at time.Time, err error) {
	core, traces := conn.Client.CoreV1(), preemptionTraces{}
	events := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return core.Events("").List(ctx, o)
	})
	aboutNodes := metav1.ListOptions{FieldSelector: "involvedObject.kind=Node"}
	if err := events.EachListItem(ctx, aboutNodes, traces.addEvent); err != nil {
		return "", at, err
	}
	pods := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return core.Pods("").List(ctx, o)
	})
	ended := metav1.ListOptions{FieldSelector: "status.phase!=Running,status.phase!=Pending"}
	if err := pods.EachListItem(ctx, ended, traces.addPod); err != nil {
		return "", at, err
	}
	nodes := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return core.Nodes().List(ctx, o)
	})
	if err := nodes.EachListItem(ctx, metav1.ListOptions{}, traces.addNode); err != nil {
		return "", at, err
	}
	for _, name := range slices.Sorted(maps.Keys(traces)) {
		if preempted := traces[name].preemptedAt(); preempted.After(at) {
			node, at = name, preempted
		}
	}
	return node, at, nil
}

// preemptionTraces is by node name, since that is all that pods and some Events give.
type preemptionTraces map[string]*nodeTraces

// nodeTraces holds the latest time of each thing that happened to a node.
type nodeTraces struct {
	notice, shutdown, cordon, uncordon time.Time
	events                             []*snapshot.Event
	// node is nil if the Node has been deleted.
	node *snapshot.Node
}

func (all preemptionTraces) of(node string) *nodeTraces {
	if all[node] == nil {
		all[node] = &nodeTraces{}
	}
	return all[node]
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (all preemptionTraces) addEvent(object runtime.Object) error {
	event := object.(*corev1.Event)
	t, at := all.of(event.InvolvedObject.Name), latest(event.CreationTimestamp.Time, event.LastTimestamp.Time)
	switch event.Reason {
	case "Shutdown":
		t.shutdown = latest(t.shutdown, at)
	case "NodeNotSchedulable":
		t.cordon = latest(t.cordon, at)
	case "NodeSchedulable":
		t.uncordon = latest(t.uncordon, at)
	}
	if reduced := snapshot.ReduceEvent(event); reduced != nil {
		t.events = append(t.events, reduced)
		announces := func(s provider.Sign) bool { return s.Cause == provider.Preemption && s.In(reduced) }
		if slices.ContainsFunc(provider.Signs, announces) {
			t.notice = latest(t.notice, at)
		}
	}
	return nil
}

func (all preemptionTraces) addPod(object runtime.Object) error {
	pod := object.(*corev1.Pod)
	for _, c := range pod.Status.Conditions {
		// Node-pressure evictions have the same reason, and another message.
		if c.Reason == corev1.PodReasonTerminationByKubelet && strings.Contains(c.Message, "node shutdown") {
			t := all.of(pod.Spec.NodeName)
			t.shutdown = latest(t.shutdown, c.LastTransitionTime.Time)
		}
	}
	return nil
}

func (all preemptionTraces) addNode(object runtime.Object) error {
	node := object.(*corev1.Node)
	if t := all[node.Name]; t != nil {
		// Its cordon is left out, since that may have come after the shutdown. The Events tell when it came.
		t.node = &snapshot.Node{Meta: snapshot.Meta{Labels: node.Labels}, Taints: node.Spec.Taints}
	}
	return nil
}

func (t *nodeTraces) preemptedAt() time.Time {
	cordonedFirst := t.cordon.After(t.uncordon) && !t.cordon.After(t.shutdown)
	if cordonedFirst || provider.ShutdownCause(t.node, t.events) != provider.Preemption {
		return t.notice
	}
	return latest(t.notice, t.shutdown)
}
