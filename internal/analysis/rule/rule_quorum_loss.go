package rule

import (
	"fmt"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "quorum-loss", Severity: result.Error, Topic: Survive, rank: 50,
	Doc: "A cluster such as etcd, ZooKeeper or Kafka stops when it loses its majority. " +
		"Several spot nodes are often lost together, so `check` calls every such cluster unsuitable. That is a " +
		"warning, because a minority of its members may move. It is an error if its PDB does not keep a majority.",
	check: func(c *candidate) *finding {
		need := c.quorum()
		if need == 0 {
			return nil
		}
		if place, _ := c.localData(); place != "" {
			return nil
		}
		f := found("%s (%s) needs %d of its %d members, and several spot nodes are often lost together.", c.name,
			c.store.name, need, c.replicas).
			at(result.Warning).makes(Unsuitable).
			fixedBy(advise("%s, or at least %d of its members.", c.keepOffSpot(), need).with(c.offSpot()))
		for _, pdb := range c.pdbs {
			if kept := pdb.Required(c.replicas); kept < need && c.expected[pdb.UID] == c.replicas {
				f.message += fmt.Sprintf(" Even in a drain, the PDB %s allows %d to be evicted at once.", pdb.Name, c.replicas-kept)
				loose := allowOne(pdb)
				return f.at(result.Error).evenOnDemand().fixedBy(fix{text: f.fix.text + " " + loose.text, patch: loose.patch})
			}
		}
		return f
	},
	predict: eachAtRisk(func(e *workloadAtRisk) *finding {
		left := max(e.left, e.keptByPDBs())
		if need := e.quorum(); left >= need || e.ready < need {
			return nil
		}
		return found("%s will be left with %d of its %d members, and needs %d.", e.name, left, e.replicas, e.quorum()).
			harmful(true).fixedBy(spreadOut(e.app, e.victims))
	}),
	explain: eachAffected(func(c *affectedWorkload) *finding {
		if need := c.quorum(); c.measured.MinReady >= need || c.measured.ReadyBefore < need {
			return nil
		}
		return found("%s fell to %d of its %d members, and needs %d.", c.name, c.measured.MinReady, c.replicas, c.quorum()).
			hitting(len(c.victims)).because(victimNames(c.victims) + " was lost with " + some(victimNodes(c.victims))).
			fixedBy(spreadOut(c.app, victimPods(c.victims)))
	}),
})

// quorum is the majority that the workload needs, or 0 if it needs none.
func (a *app) quorum() int {
	const leastToVote = 3 // two Redis pods are a primary and its copy
	switch {
	case a.store == nil || a.role.expendable() || a.replicas < 2:
	case a.store.nature == hasQuorum, a.store.nature == mayKeepData && a.replicas >= leastToVote &&
		a.ref.Kind == snapshot.KindStatefulSet:
		return a.replicas/2 + 1
	}
	return 0
}
