package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "unreplicated-state", Severity: result.Error, Topic: Move, rank: 120,
	Doc: "A StatefulSet with one pod, or a single pod with a disk, is down from the notice until its replacement " +
		"has started. The replacement cannot be created before the old pod is gone, and cannot start before the " +
		"disk has moved.",
	check: func(c *candidate) *finding {
		if !c.singleton() || c.decidedByItsProgram() {
			return nil
		}
		if c.store != nil && c.store.nature == keepsMemory {
			return found("%s must not be preempted: %s.", c.name, c.store.alone).makes(Unsuitable).
				fixedBy(advise("%s. The workers can move to spot.", c.keepOffSpot()))
		}
		what := "is a StatefulSet of one pod"
		if disks := c.disks(); len(disks) > 0 {
			what = "is one pod with the disk " + some(disks)
		} else if c.store != nil {
			what = "is one pod of " + c.store.name
		}
		return found("%s %s, so each preemption takes it down until a replacement has started.", c.name, what).
			makes(Unsuitable).
			fixedBy(advise("%s. If it holds nothing and a pause is harmless, %s.", c.keepOffSpot(), stateRole(roleWorker)).
				with(c.offSpot()))
	},
})

func (a *app) singleton() bool {
	return a.replicated() && a.replicas == 1 && !a.role.expendable() &&
		(a.ref.Kind == snapshot.KindStatefulSet || a.stateful())
}

// decidedByItsProgram reports whether a rule that knows the workload's program says if it may move.
func (a *app) decidedByItsProgram() bool {
	place, _ := a.localData()
	return place != "" || a.role == rolePrimary ||
		(a.store != nil && (a.store.nature == hasPrimary || a.store.nature == keepsMetrics))
}
