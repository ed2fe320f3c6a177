package method

import (
	"slices"

	"github.com/spotchaos/spotchaos/internal/cluster/provider"
)

// AKS emulates the eviction of an Azure Spot VM: https://learn.microsoft.com/azure/aks/node-auto-drain
var AKS = register(&Method{
	Name: "aks", Constant: "AKS", Order: 50,
	Summary:    "Drains the node during a notice of 30s, and deletes what is left.",
	Options:    []string{"notice", "noDrain"},
	Writes:     drainDuringNoticeWrites,
	SkipsDrain: hasAutoProvisionedNode,
	Plan:       planAKS,
})

// hasAutoProvisionedNode lets one node decide, so that a PDB is never credited with protection that it would not give.
func hasAutoProvisionedNode(in Input) bool {
	return slices.ContainsFunc(in.Nodes, provider.AutoProvisionedOnAKS)
}

func planAKS(in Input) (Plan, error) {
	plan := deleteAll(abruptGrace)
	switch {
	case in.Take.NoDrain:
		plan.ModelsDeadNode = true
		plan.addCaveat("With no drain, Kubernetes notices the dead node after about %s, and its pods then stay bound "+
			"to it until their tolerations end. The drill does not wait for that. It adds the time to the "+
			"measurements that are marked as modelled.", provider.Detection)
		plan.warnOfStatefulSets(in.Victims)
	case hasAutoProvisionedNode(in):
		plan.addCaveat("No drain was emulated, because AKS node auto-provisioning made the node. On a preemption " +
			"notice, its node repair deletes the pods with a grace period of 1s, and ignores PDBs. " +
			"If your version drains the node instead, --method drain shows that case.")
	default:
		cloud, _ := provider.CloudNamed("aks")
		handler := provider.Handler{Presence: provider.Present, Evidence: "AKS documents one, on a best-effort basis"}
		plan = drainDuringNotice(in.Take.Notice.Or(cloud.Notice), handler)
	}
	return plan, nil
}
