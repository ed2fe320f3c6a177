package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
)

var _ = register(&Rule{
	Name: "no-fallback", Severity: result.Warning, Topic: Platform, rank: 460,
	Doc: "A ComputeClass, or a set of Karpenter NodePools, that can only create spot nodes leaves its pods Pending " +
		"when the cloud has none.",
	checkCluster: func(s *checkContext) (findings []finding) {
		for _, class := range lists.Where(s.ownClasses(), lacksFallback) {
			findings = append(findings,
				*found("Every rule of the ComputeClass %s is for spot, so it creates no node when there is no "+
					"spot capacity.", class.Name).
					on(subjectOf(class.Kind, &class.Meta)).fixedBy(addFallback(class)))
		}
		if every(s.nodePools, func(pool *snapshot.Custom) bool { return !pool.NodePool.Allows(capacityType, "on-demand") }) {
			for _, pool := range lists.Where(s.nodePools, offersSpot) {
				findings = append(findings,
					*found("The NodePool %s creates only spot nodes, and no other creates on-demand ones.", pool.Name).
						on(subjectOf(pool.Kind, &pool.Meta)).fixedBy(
						advise("Add on-demand to the values of its %s requirement; Karpenter still prefers spot.", capacityType)))
			}
		}
		return findings
	},
})

func lacksFallback(class *snapshot.Custom) bool {
	return every(class.ComputeClass.Priorities, snapshot.ClassPriority.IsSpot) &&
		class.ComputeClass.WhenUnsatisfiable != "ScaleUpAnyway"
}

func addFallback(class *snapshot.Custom) fix {
	add := advise("End the priorities of the ComputeClass %s with a rule that has spot: false.", class.Name)
	if sharedShutdown(class) != nil {
		add.text += " First move shutdownGracePeriodSeconds from priorityDefaults into each spot rule, because GKE " +
			"allows it only for spot."
	}
	return add
}
