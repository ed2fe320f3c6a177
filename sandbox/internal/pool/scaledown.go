package pool

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/spotchaos/spotchaos/sandbox/internal/behavior"
)

// The names that cluster-autoscaler uses.
const (
	candidateTaint   = "DeletionCandidateOfClusterAutoscaler"
	toBeDeletedTaint = "ToBeDeletedByClusterAutoscaler"

	scaleDownDisabledAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	safeToEvictAnnotation       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// scaleDown removes a node that has been unneeded for long enough.
func (p *pool) scaleDown(ctx context.Context) {
	for _, i := range p.where((*instance).serving) {
		unneeded := p.spec.scaleDownAfter != behavior.Never && p.target > p.spec.min && p.removable(i) &&
			p.underused(i) && p.fitsElsewhere(ctx, i)
		switch marked := !i.unneededSince.IsZero(); {
		case unneeded && !marked:
			i.unneededSince = time.Now()
			p.edit(ctx, i, addTaint(candidateTaint, corev1.TaintEffectPreferNoSchedule))
		case !unneeded && marked:
			i.unneededSince = time.Time{}
			p.edit(ctx, i, removeTaint(candidateTaint))
		case unneeded && time.Since(i.unneededSince) >= p.spec.scaleDownAfter && p.mayShrink():
			p.shrink(ctx, i)
		}
	}
}

// mayShrink allows one drain at a time, so that two nodes never count on each other's room.
func (p *pool) mayShrink() bool {
	return p.upgrade == nil && p.target > p.spec.min && len(p.where((*instance).staying)) == len(p.instances)
}

func (p *pool) shrink(ctx context.Context, i *instance) {
	p.target--
	p.startDrain(ctx, i, scalingDown)
}

// removable is false if the node or one of its pods forbids it.
func (p *pool) removable(i *instance) bool {
	return i.node.Annotations[scaleDownDisabledAnnotation] != "true" &&
		!slices.ContainsFunc(p.movablePods(i), func(pod *corev1.Pod) bool {
			safe := pod.Annotations[safeToEvictAnnotation]
			return safe == "false" || (safe != "true" && metav1.GetControllerOf(pod) == nil)
		})
}

// underused is true below half of both CPU and memory.
func (p *pool) underused(i *instance) bool {
	var milliCPU, memory int64
	for _, pod := range p.podsOn(i.name()) {
		if !podutil.IsPodTerminal(pod) {
			requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
			milliCPU += requests.Cpu().MilliValue()
			memory += requests.Memory().Value()
		}
	}
	allocatable := i.node.Status.Allocatable
	return 2*milliCPU < allocatable.Cpu().MilliValue() && 2*memory < allocatable.Memory().Value()
}

func (p *pool) fitsElsewhere(ctx context.Context, i *instance) bool {
	pods := p.movablePods(i)
	if len(pods) == 0 {
		return true
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := p.imagine(ctx, i.name())
	open := slices.DeleteFunc(slices.Clone(t.nodes), isUpcoming)
	return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return t.place(pod, open) == nil })
}

// isUpcoming is true for a node of a trial that has not registered.
func isUpcoming(node *corev1.Node) bool { return node.UID == "" }
