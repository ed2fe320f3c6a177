package provider

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// PoolLabel names the pool of a node that the cloud manages.
func (c Cloud) PoolLabel() string {
	return Platforms[slices.IndexFunc(Platforms, func(p Platform) bool { return p.Cloud == c.Name })].Pool
}

// capacityLabels holds each cloud's labels for on-demand and for spot nodes. Karpenter's
// go with those of EKS, so that manifests written for either find their nodes.
var capacityLabels = map[string]map[bool]map[string]string{
	"gke": {
		false: {"cloud.google.com/gke-provisioning": "standard"},
		true:  {"cloud.google.com/gke-provisioning": "spot", "cloud.google.com/gke-spot": "true"},
	},
	"eks": {
		false: {"eks.amazonaws.com/capacityType": "ON_DEMAND", "karpenter.sh/capacity-type": "on-demand"},
		true:  {"eks.amazonaws.com/capacityType": "SPOT", "karpenter.sh/capacity-type": "spot"},
	},
	"aks": {
		false: {"kubernetes.azure.com/priority": "regular"},
		true:  {"kubernetes.azure.com/priority": "spot", "kubernetes.azure.com/scalesetpriority": "spot"},
	},
}

// CapacityLabels mark one of the cloud's nodes as spot or as on-demand.
func (c Cloud) CapacityLabels(spot bool) map[string]string { return capacityLabels[c.Name][spot] }

// tier takes a share of whatever lies between the previous tier's end and its own.
type tier struct{ end, share float64 }

func tiered(size float64, beyond float64, tiers ...tier) (taken float64) {
	start := 0.0
	for _, t := range tiers {
		taken += max(min(size, t.end)-start, 0) * t.share
		start = t.end
	}
	return taken + max(size-start, 0)*beyond
}

// Reservation is the part of a node that a cloud keeps from pods:
// https://cloud.google.com/kubernetes-engine/docs/concepts/plan-node-sizes
// https://learn.microsoft.com/azure/aks/node-resource-reservations
// https://github.com/awslabs/amazon-eks-ami/blob/main/nodeadm/internal/kubelet/config.go
type Reservation struct {
	cloud   string
	maxPods int
	// capped is set for GKE from 1.37, where it limits what it reserves on large nodes. GKE turns that on in stages.
	// https://github.com/GoogleCloudPlatform/cluster-autoscaler/blob/main/pkg/cloudprovider/gke/reserved.go
	capped bool
}

// Reservation is for nodes that may hold so many pods. Their version of Kubernetes may be nil.
func (c Cloud) Reservation(kubernetes *version.Version, maxPods int) Reservation {
	capped := c.Name == "gke" && kubernetes != nil && kubernetes.AtLeast(version.MajorMinor(1, 37))
	return Reservation{cloud: c.Name, maxPods: maxPods, capped: capped}
}

// CPU is in cores.
func (r Reservation) CPU(cores float64) float64 {
	if r.cloud == "aks" {
		return tiered(cores, 0.01, tier{1, 0.06}, tier{2, 0.04}, tier{4, 0.02})
	}
	reserved := tiered(cores, 0.0025, tier{1, 0.06}, tier{2, 0.01}, tier{4, 0.005})
	if r.cloud == "gke" && r.maxPods > 110 {
		reserved += 0.4
	}
	if r.capped {
		return min(reserved, 1)
	}
	return reserved
}

// Memory is in GiB, and includes the kubelet's eviction threshold.
func (r Reservation) Memory(gib float64) float64 {
	const mib, eviction = 1.0 / 1024, 100.0 / 1024
	pods := float64(r.maxPods)
	switch r.cloud {
	case "eks":
		return (11*pods+255)*mib + eviction
	case "aks":
		return min((20*pods+50)*mib, gib/4) + eviction
	}
	reserved := max(tiered(gib, 0.02, tier{4, 0.25}, tier{8, 0.2}, tier{16, 0.1}, tier{128, 0.06}), 255*mib)
	if r.capped {
		reserved = min(reserved, (15*pods+500)*mib)
	}
	return reserved + eviction
}
