package rule

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "platform-pod", Severity: result.Warning, Topic: Platform, rank: 450,
	Doc: "System pods, node autoscalers and Alertmanager are needed most during a preemption, and belong on " +
		"on-demand nodes. " +
		"An ingress controller with several replicas and a PDB may move, but not all of its pods.",
	check: func(c *candidate) *finding {
		if !c.replicated() || c.isDNS() || c.role == roleWorker {
			return nil
		}
		runs := func(images ...string) bool {
			return slices.ContainsFunc(images, func(image string) bool { return strings.Contains(c.main().Image, image) })
		}
		var what string
		switch {
		case runs("ingress-nginx", "nginx-ingress", "traefik", "haproxy-ingress", "envoyproxy/envoy"):
			if !every(c.serving(), c.index.onSpot) {
				return nil
			}
			return found("Every pod of the ingress controller %s is on a spot node.", c.name).
				fixedBy(advise("Keep some of its replicas on on-demand nodes, by a topologySpreadConstraint over the " +
					"capacity type."))
		case runs("karpenter", "cluster-autoscaler"):
			what = "is the autoscaler that must replace lost nodes"
		case runs("alertmanager"):
			what = "sends the alerts about an outage"
		case c.namespace == metav1.NamespaceSystem, snapshot.SystemPriorities[c.spec.PriorityClassName] > 0:
			what = "is a system component"
		default:
			return nil
		}
		return found("%s %s, and belongs on on-demand nodes.", c.name, what).makes(Unsuitable).
			fixedBy(keepSystemOffSpot(c.app))
	},
})

func keepSystemOffSpot(a *app) fix {
	return advise("%s. Where the cloud manages it, taint the spot pools instead.", a.keepOffSpot()).with(a.offSpot())
}
