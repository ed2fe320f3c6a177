package rule

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/placement"
)

var blockedByResources = nearest(placement.Resource, placement.PodLimit, placement.HostPort, placement.NoNodes)

var _ = register(&Rule{
	Name: "no-room", Severity: result.Error, Topic: Place, rank: 270,
	Doc: "No remaining node has room for the replacement. The finding names the resource and the missing " +
		"amount, counted as the scheduler counts it. `spotchaos capacity` answers the same question without a drill.",
	predict: blockedByResources.predict(makeRoom),
	explain: blockedByResources.explain(makeRoom),
})

func makeRoom(f *finding, _ *app, r *placement.Reason) *finding {
	const headroom = "Keep enough free capacity for the pods of one node, or let the autoscaler add a node. " +
		"spotchaos size calculates how much that is."
	f.sharing(string(r.Kind) + r.Subject)
	switch {
	case r.Kind == placement.HostPort:
		return f.fixedBy(advise("Drop hostPort, or keep one more node than there are pods that use the port."))
	case r.Short > 0 && r.Short < r.Needs/2:
		return f.fixedBy(advise("%s Or lower resources.requests.%s by %s, if the pod can spare it.", headroom, r.Subject,
			placement.Format(corev1.ResourceName(r.Subject), r.Short)))
	}
	return f.fixedBy(advise(headroom))
}
