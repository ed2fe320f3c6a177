package snapshot

import (
	"regexp"
	"slices"
	"strings"
)

// podlessGroups are API groups whose kinds only configure a controller.
var podlessGroups = []string{
	"source.toolkit.fluxcd.io", "source.extensions.fluxcd.io", "image.toolkit.fluxcd.io", "notification.toolkit.fluxcd.io",
	"cert-manager.io", "external-secrets.io", "networking.istio.io", "security.istio.io", "telemetry.istio.io",
	"cilium.io", "kyverno.io", "traefik.io", "elbv2.k8s.aws", "networking.gke.io", "autoscaling.k8s.io",
	"snapshot.storage.k8s.io", "externaldns.k8s.io", "velero.io",
}

var (
	podlessKind = regexp.MustCompile(`(?:Policy|Route|Config|Class|Monitor|Monitoring|Rule|Secret|Binding|Grant|` +
		`Template|Authentication|Probe|ListenerSet|AppProject|Topic|User)$`)
	// OpenShift's DeploymentConfig and NVIDIA's ClusterPolicy make pods, despite their names.
	makesPods = []string{"DeploymentConfig", "ClusterPolicy"}
)

// MayMakePods reports whether the object is of an unknown kind from which an operator may make pods.
func (c *Custom) MayMakePods() bool {
	group, _, _ := strings.Cut(c.APIVersion, "/")
	if c.Known() || slices.Contains(podlessGroups, group) {
		return false
	}
	return slices.Contains(makesPods, c.Kind) || !podlessKind.MatchString(c.Kind)
}
