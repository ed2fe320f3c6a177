package pool

import (
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/util/taints"
)

const evictionRetry = time.Second

// A purpose is why a node is drained.
type purpose int

const (
	// resizing cordons the node, and removes it when it is empty.
	resizing purpose = iota
	// soaking is resizing that keeps the empty node, for a blue-green upgrade.
	soaking
	// scalingDown is resizing with the autoscaler's taint and events in place of the cordon.
	scalingDown
)

// A drain empties a node by evictions, so budgets hold until the pool's drain-timeout.
type drain struct {
	purpose purpose
	began   time.Time
	closed  bool
	done    bool
	// tried is when each pod was last asked to leave.
	tried map[types.UID]time.Time
}

func (p *pool) startDrain(ctx context.Context, i *instance, why purpose) {
	if !i.registered() {
		p.forget(i)
		return
	}
	i.drain = &drain{purpose: why, began: time.Now(), tried: map[types.UID]time.Time{}}
	p.closeNode(ctx, i)
}

// closeNode keeps new pods away. Evictions begin a pass later, when the scheduler has seen it.
func (p *pool) closeNode(ctx context.Context, i *instance) {
	if i.drain.purpose != scalingDown {
		i.drain.closed = p.edit(ctx, i, cordon)
	} else if i.drain.closed = p.edit(ctx, i, addTaint(toBeDeletedTaint, corev1.TaintEffectNoSchedule)); i.drain.closed {
		p.autoscalerEvents.Event(i.node, corev1.EventTypeNormal, "ScaleDown", "marked the node as toBeDeleted/unschedulable")
	}
}

func (p *pool) continueDrain(ctx context.Context, i *instance) {
	d := i.drain
	if !d.closed {
		p.closeNode(ctx, i)
		return
	}
	pods := p.movablePods(i)
	if d.done = len(pods) == 0 || time.Since(d.began) > p.spec.drainTimeout; d.done {
		if d.purpose != soaking {
			p.remove(ctx, i)
		}
		return
	}
	for _, pod := range pods {
		last, asked := d.tried[pod.UID]
		if pod.DeletionTimestamp != nil || time.Since(last) < evictionRetry {
			continue
		}
		if !asked && d.purpose == scalingDown {
			p.autoscalerEvents.Event(pod, corev1.EventTypeNormal, "ScaleDown", "deleting pod for node scale down")
		}
		d.tried[pod.UID] = time.Now()
		go p.evict(ctx, pod)
	}
}

// evict ignores a refusal, because a later pass asks again.
func (m *Manager) evict(ctx context.Context, pod *corev1.Pod) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	// The typed client would wait 10 s and try again whenever a budget's status is stale.
	m.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx)
}

// movablePods leaves out finished pods and the node's own.
func (p *pool) movablePods(i *instance) []*corev1.Pod {
	return slices.DeleteFunc(p.podsOn(i.name()), func(pod *corev1.Pod) bool {
		return podutil.IsPodTerminal(pod) || belongsToNode(pod)
	})
}

func belongsToNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return (owner != nil && owner.Kind == "DaemonSet") ||
		metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

func cordon(node *corev1.Node) { node.Spec.Unschedulable = true }

// addTaint gives the taint the time as its value, as cluster-autoscaler does.
func addTaint(key string, effect corev1.TaintEffect) func(*corev1.Node) {
	return func(node *corev1.Node) {
		removeTaint(key)(node)
		node.Spec.Taints = append(node.Spec.Taints,
			corev1.Taint{Key: key, Value: strconv.FormatInt(time.Now().Unix(), 10), Effect: effect})
	}
}

func removeTaint(key string) func(*corev1.Node) {
	return func(node *corev1.Node) { node.Spec.Taints, _ = taints.DeleteTaintsByKey(node.Spec.Taints, key) }
}
