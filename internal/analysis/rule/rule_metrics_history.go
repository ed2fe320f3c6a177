package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "metrics-history", Severity: result.Error, Topic: Move, rank: 130,
	Doc: "A Prometheus without `remote_write` holds the only copy of its samples, and collects none while it moves. " +
		"For the Prometheus Operator, its objects show whether `remote_write` is set. For a plain workload the " +
		"configuration is not read, so its status is unknown until it has the role `remote-write`.",
	check: func(c *candidate) *finding {
		if place, _ := c.localData(); place != "" || c.store == nil || c.store.nature != keepsMetrics || c.remoteWrites() {
			return nil
		}
		if c.operated() == nil && c.replicas > 1 {
			return found("%s is a Prometheus, and its manifest does not show whether it has remote_write.", c.name).
				at(result.Warning).makes(Unknown).fixedBy(sendSamples(c.app))
		}
		return found("%s is a Prometheus with no known remote_write, so each preemption leaves a gap in its metrics.",
			c.name).
			makes(Unsuitable).fixedBy(sendSamples(c.app))
	},
})

func (a *app) remoteWrites() bool {
	return a.role == roleRemoteWrite || a.spec.Has(snapshot.TraitRemoteWrite)
}

func sendSamples(a *app) fix {
	if a.operated() != nil {
		return advise("Set spec.remoteWrite, or keep it on on-demand nodes with spec.storage set.")
	}
	return advise("Set remote_write and %s, or keep it on on-demand nodes with its data on a persistentVolumeClaim.",
		stateRole(roleRemoteWrite))
}
