package provider

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// WhyNoHostAccess says why a node allows no pod to use its D-Bus or its network. It is empty if nothing shows that.
func WhyNoHostAccess(node *snapshot.Node) string {
	switch computeType := node.Labels["eks.amazonaws.com/compute-type"]; {
	case strings.HasPrefix(node.Name, "gk3-"):
		return "GKE Autopilot manages it"
	case computeType == "auto":
		return "EKS Auto Mode manages it"
	case computeType == "fargate", node.Labels["type"] == "virtual-kubelet":
		return "it is not a real machine"
	case node.Labels[corev1.LabelOSStable] == "windows":
		return "it runs Windows"
	}
	return ""
}
