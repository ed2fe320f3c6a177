package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "unknown-state", Severity: result.Warning, Topic: Move, rank: 510,
	Doc: "A workload may keep data in a program that spotchaos does not know, so only its owner can say whether " +
		"it may move. " +
		"It has disks, has the ports, folders or variables of a database, or is a StatefulSet with an emptyDir where " +
		"data usually lives. " +
		"In a Deployment, an emptyDir at /data is only noted. " +
		"Several replicas of a program that must run alone are unknown too.",
	check: func(c *candidate) *finding {
		if c.server != nil && c.server.nature == runsAlone && c.replicas > 1 && c.ref.Kind != snapshot.KindStatefulSet {
			return found("%s has %d replicas, but %s.", c.name, c.replicas, c.server.alone).makes(Unknown).evenOnDemand().
				fixedBy(advise("Run one replica, unless each one is set up to do other work."))
		}
		if !c.replicated() || c.role != "" || c.singleton() || c.decidedByItsProgram() || c.quorum() > 0 {
			return nil
		}
		state := advise("Say what it is with the annotation %s: %s, %s, %s or %s.",
			snapshot.RoleAnnotation, roleStateless, roleReplica, rolePrimary, roleLocalData)
		if c.suspicion != "" {
			return found("%s may keep data: %s, but its image is not one that spotchaos knows.", c.name, c.suspicion).
				makes(Unknown).fixedBy(state)
		}
		if disks := c.disks(); len(disks) > 0 {
			return found("%s keeps data on the volume %s, and nothing shows whether its pods can replace each other.",
				c.name, some(disks)).
				makes(Unknown).fixedBy(state)
		}
		kind, folder := c.localDataMount()
		if kind == "" {
			return nil
		}
		f := found("%s has a volume of type %s at %s, and whatever it keeps there is lost with the node.", c.name, kind,
			folder).fixedBy(state)
		if c.ref.Kind != snapshot.KindStatefulSet && !c.restartLosesData() {
			return f.at(result.Info)
		}
		return f.makes(Unknown)
	},
})
