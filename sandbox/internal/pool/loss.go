package pool

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/spotchaos/spotchaos/sandbox/internal/behavior"
)

// handleLoss applies the pool's on-loss policy to a dead machine. It returns true if the instance is gone.
func (p *pool) handleLoss(ctx context.Context, i *instance) bool {
	i.noteDeath()
	if i.diesAt.IsZero() || time.Now().Before(i.diesAt) {
		return false
	}
	switch p.spec.onLoss {
	case reboot:
		if !p.spec.stockOut && time.Since(i.diesAt) >= p.spec.boot {
			deadBoot := i.node.Status.NodeInfo.BootID
			p.edit(ctx, i, func(node *corev1.Node) {
				if node.Status.NodeInfo.BootID == deadBoot { // or our cache is behind
					metav1.SetMetaDataAnnotation(&node.ObjectMeta, behavior.ActionAnnotation, string(behavior.Reboot))
				}
			})
		}
	case replace, sameName:
		// The cloud's controller asks after a machine only when its node is not ready
		// (k8s.io/cloud-provider/controllers/nodelifecycle).
		if nodeutil.IsNodeReady(i.node) || !p.remove(ctx, i) {
			return false
		}
		p.cloudEvents.Eventf(i.node, corev1.EventTypeNormal, "DeletingNode",
			"Deleting node %s because it does not exist in the cloud provider", i.name())
		if p.spec.onLoss == sameName {
			p.freedNames = append(p.freedNames, i.name())
		}
		return true
	}
	return false
}

// noteDeath reads the machine's fate from the same annotations as its kubelet does.
func (i *instance) noteDeath() {
	b, _ := behavior.OfNode(i.node)
	var diesAt time.Time
	switch b.Action {
	case behavior.Preempt:
		diesAt = time.Now().Add(b.ShutdownGrace)
	case behavior.PowerOff:
		diesAt = time.Now()
	}
	if i.diesAt.IsZero() || diesAt.Before(i.diesAt) {
		i.diesAt = diesAt
	}
}
