package pool

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// migrateBack empties a fallback node into pools of higher priority, as a ComputeClass's active
// migration does: it orders their machines first, and evicts once those are up.
func (p *pool) migrateBack(ctx context.Context, pools []*pool) {
	if !p.spec.migrateBack {
		return
	}
	preferred := slices.DeleteFunc(slices.Clone(pools), func(other *pool) bool {
		return other.spec.priority <= p.spec.priority
	})
	for _, i := range p.where((*instance).serving) {
		if p.mayShrink() && p.removable(i) && len(p.movablePods(i)) > 0 && p.makeRoom(ctx, i, preferred) {
			p.shrink(ctx, i)
		}
	}
}

// makeRoom orders what the node's pods need from the preferred pools, or nothing if a pod has no
// place there. It returns true when all the room is ready.
func (p *pool) makeRoom(ctx context.Context, i *instance, preferred []*pool) (ready bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := p.imagine(ctx, i.name())
	elsewhere := func(node *corev1.Node) bool {
		return !slices.ContainsFunc(preferred, func(other *pool) bool { return other.name == node.Labels[poolLabel] })
	}
	cancelOrders := checkpoint(preferred)
	ready = true
	for _, pod := range p.movablePods(i) {
		if node := t.place(pod, slices.DeleteFunc(slices.Clone(t.nodes), elsewhere)); node != nil {
			ready = ready && !isUpcoming(node)
			continue
		}
		if ready = false; !t.growAny(preferred, pod) {
			cancelOrders()
			break
		}
	}
	return ready
}

func (t *trial) growAny(pools []*pool, pod *corev1.Pod) bool {
	for _, p := range pools {
		if p.full() || p.spec.stockOut {
			continue
		}
		if node, _ := t.fittingNode(pod, p); node != nil {
			t.grow(p, node, pod)
			return true
		}
	}
	return false
}

// checkpoint lets orders be taken back. They touch only memory until the next pass.
func checkpoint(pools []*pool) (restore func()) {
	var saved []pool
	for _, p := range pools {
		saved = append(saved, *p)
	}
	return func() {
		for n, p := range pools {
			*p = saved[n]
		}
	}
}
