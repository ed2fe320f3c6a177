package method

import (
	"fmt"

	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/scenarios"
)

// GKE emulates the kubelet's graceful node shutdown, which is how a GKE Spot VM ends:
// https://cloud.google.com/kubernetes-engine/docs/concepts/spot-vms#termination-graceful-shutdown
var GKE = register(&Method{
	Name: "gke", Constant: "GKE", Order: 30,
	Summary: "Stops the pods as the kubelet does when a GKE Spot VM is preempted.",
	Options: []string{"notice", "criticalNotice"},
	Writes: func(scenarios.Take) Writes {
		return Writes{Cordon: true, Delete: true, Deadline: true, PortForward: true}
	},
	EmulatesShutdown: true,
	Plan:             planGKE,
})

func planGKE(in Input) (Plan, error) {
	cloud, _ := provider.CloudNamed("gke")
	notice, critical := in.Take.Notice.Or(cloud.Notice), in.Take.CriticalNotice.Or(cloud.CriticalNotice)
	return Plan{
		Stop: Stop{By: ByShutdown, Notice: notice, CriticalNotice: critical},
		Action: fmt.Sprintf("cordon, then stop every pod within %s, as a kubelet shutdown does "+
			"(critical pods get %s more); PDBs are ignored", notice, critical),
		Caveats: []string{
			"On GKE, a stopping pod stays in its Services until it exits. Here it leaves them at once, so users " +
				"lose less. Gaps, dead endpoints and predicted requests are calculated as if it had stayed.",
			"A pod that runs longer than the notice is reported as killed, although here a Deployment's pod keeps " +
				"its own grace " +
				"period. DaemonSet pods keep running.",
		},
	}, nil
}
