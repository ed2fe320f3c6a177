package rule

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
)

var _ = register(&Rule{
	Name: "low-diversity", Severity: result.Warning, Topic: Platform, rank: 470,
	Doc: "Spot capacity depends on the machine type and the zone. " +
		"Nodes of one type in one zone are often lost together, and then cannot be replaced. " +
		"The rule reads Karpenter NodePools and GKE ComputeClasses, or else the spot nodes themselves.",
	checkCluster: func(s *checkContext) (findings []finding) {
		widen := func(about subject, what string, types, zones []string, field string) {
			var narrow []string
			if len(types) == 1 {
				narrow = append(narrow, "one kind of machine ("+types[0]+")")
			}
			if len(zones) == 1 {
				narrow = append(narrow, "one zone ("+zones[0]+")")
			}
			if len(narrow) > 0 {
				findings = append(findings,
					*found("%s %s, so one capacity shortage can remove them all.", what, strings.Join(narrow, " and ")).
						on(about).fixedBy(advise("Allow at least three machine families, in several zones, %s.", field)))
			}
		}
		pools := lists.Where(s.nodePools, offersSpot)
		for _, pool := range pools {
			types := allowed(pool, corev1.LabelInstanceTypeStable, "karpenter.k8s.aws/instance-family",
				"eks.amazonaws.com/instance-family", "karpenter.azure.com/sku-name")
			widen(subjectOf(pool.Kind, &pool.Meta), "The NodePool "+pool.Name+" creates spot nodes of", types,
				allowed(pool, corev1.LabelTopologyZone), "in its requirements")
		}
		classes := lists.Where(s.ownClasses(), prefersSpot)
		for _, class := range classes {
			spot := lists.Where(class.ComputeClass.Priorities, snapshot.ClassPriority.IsSpot)
			var families, zones []string
			if every(spot, func(p snapshot.ClassPriority) bool { return p.Family() != "" }) {
				families = distinct(spot, snapshot.ClassPriority.Family)
			}
			zonesOf := func(p snapshot.ClassPriority) []string {
				if len(p.Location.Zones) > 0 {
					return p.Location.Zones
				}
				return class.ComputeClass.PriorityDefaults.Location.Zones
			}
			if every(spot, func(p snapshot.ClassPriority) bool { return len(zonesOf(p)) == 1 }) {
				zones = distinct(spot, func(p snapshot.ClassPriority) string { return zonesOf(p)[0] })
			}
			widen(subjectOf(class.Kind, &class.Meta), "The ComputeClass "+class.Name+" creates spot nodes of", families,
				zones, "in its priorities")
		}
		if len(pools)+len(classes) == 0 {
			types := distinct(s.spotNodes, func(node *snapshot.Node) string {
				return node.Labels[corev1.LabelInstanceTypeStable]
			})
			widen(subject{}, "The spot nodes share", types, distinct(s.spotNodes, (*snapshot.Node).Zone), "over the spot pools")
		}
		return findings
	},
})

// allowed gives the shortest list to which a NodePool narrows any of these labels.
func allowed(pool *snapshot.Custom, keys ...string) (values []string) {
	for _, r := range pool.NodePool.Requirements {
		if slices.Contains(keys, r.Key) && r.Operator == corev1.NodeSelectorOpIn &&
			(values == nil || len(r.Values) < len(values)) {
			values = r.Values
		}
	}
	return values
}
