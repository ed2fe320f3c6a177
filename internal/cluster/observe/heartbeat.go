package observe

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// heartbeat is a node's last two heartbeats. They are too many to record, and only matter once they stop.
type heartbeat struct {
	last, previous time.Time
	interval       time.Duration
}

func (o *Observer) beat(lease *coordinationv1.Lease, at time.Time) {
	const renewalsPerLease = 4 // the kubelet's nodeLeaseRenewIntervalFraction
	interval := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 40)) * time.Second / renewalsPerLease
	o.locked(func() { o.heartbeats[lease.Name] = heartbeat{at, o.heartbeats[lease.Name].last, interval} })
}

// dateSilence records when a machine was last heard from, on the first sign that it has died.
func (o *Observer) dateSilence(at time.Time, node *snapshot.Node, gone bool) {
	before := o.cluster.Nodes[node.UID]
	p, known := o.heartbeats[node.Name]
	if gone {
		delete(o.heartbeats, node.Name)
	}
	if !known || before == nil || before.Ready == corev1.ConditionUnknown {
		return
	}
	lastHeard := p.last
	switch {
	case node.Ready == corev1.ConditionUnknown, gone && at.Sub(p.last) > p.interval*3/2:
	case before.BootID != "" && node.BootID != before.BootID:
		// The new machine may have renewed the lease already; the death is then before the longer silence.
		if !p.previous.IsZero() && p.last.Sub(p.previous) > max(at.Sub(p.last), p.interval*5/4) {
			lastHeard = p.previous
		}
	default:
		return
	}
	o.sink(at, record.Entry{Heartbeat: &record.Heartbeat{Node: node.UID, Ago: at.Sub(lastHeard)}})
}
