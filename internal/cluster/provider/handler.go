package provider

import (
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// Presence says whether something drains a node when its notice comes.
type Presence string

// A cluster may hide its handler, so there are three answers.
const (
	Present Presence = "present"
	Absent  Presence = "absent"
	Unsure  Presence = "unsure"
)

// Handler is what acts on the interruption notice of an AWS node.
type Handler struct {
	Presence Presence `json:"presence"`
	// Evidence completes the sentence "..., because".
	Evidence string `json:"evidence"`
}

// AutoProvisionedOnAKS reports whether AKS node auto-provisioning, which is Karpenter, made the node. Its node
// repair treats a preemption notice as a broken node, and deletes the pods at once. See RepairPolicies in
// https://github.com/Azure/karpenter-provider-azure/blob/main/pkg/cloudprovider/cloudprovider.go
func AutoProvisionedOnAKS(node *snapshot.Node) bool {
	onAzure := strings.HasPrefix(node.ProviderID, "azure://")
	for key := range node.Labels {
		onAzure = onAzure || strings.Contains(key, ".azure.com/")
	}
	return onAzure && node.Labels["karpenter.sh/nodepool"] != ""
}

// handlerImages are parts of the image names of programs that drain on a notice.
var handlerImages = []string{"termination-handler", "spot-termination", "spot-handler", "spotinst"}

// HandlerFor looks for whatever would drain the node during an EKS notice.
func HandlerFor(cluster *snapshot.Cluster, node *snapshot.Node) Handler {
	if node.Labels["eks.amazonaws.com/nodegroup"] != "" || node.Labels["eks.amazonaws.com/capacityType"] != "" {
		return Handler{Present, "the node is in an EKS managed node group"}
	}
	if node.Labels["eks.amazonaws.com/compute-type"] == "auto" {
		return Handler{Present, "EKS Auto Mode runs the node"}
	}
	var karpenter *snapshot.Workload
	for _, workload := range cluster.Workloads.Sorted() {
		if workload.Template == nil || workload.Kind == snapshot.KindReplicaSet || workload.Wanted() == 0 {
			continue
		}
		for _, container := range workload.Template.Spec.Containers {
			if slices.ContainsFunc(handlerImages, func(part string) bool { return strings.Contains(container.Image, part) }) {
				return Handler{Present, workload.Kind + " " + workload.Key() + " handles interruptions"}
			}
			if strings.Contains(container.Image, "karpenter") {
				karpenter = workload
			}
		}
	}
	switch platform := Identify(node).Platform; {
	case platform == "Karpenter" && karpenter == nil:
		return Handler{Unsure, "Karpenter made the node, but does not run where it can be seen"}
	case platform == "Karpenter" && karpenter.Template.Spec.Has(snapshot.TraitInterruptionQueue):
		return Handler{Present, "Karpenter has an interruption queue"}
	case platform == "Karpenter":
		return Handler{Absent, "Karpenter has no interruption queue, and no termination handler runs"}
	case platform == "eksctl", platform == "kops":
		return Handler{Absent, "the node is self-managed, and no termination handler runs"}
	}
	return Handler{Unsure, "no known handler runs in the cluster, though one may run outside it"}
}
