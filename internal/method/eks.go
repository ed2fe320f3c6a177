package method

import (
	"fmt"
	"time"

	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/scenarios"
)

// EKS emulates an EC2 spot interruption:
// https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/spot-instance-termination-notices.html
var EKS = register(&Method{
	Name: "eks", Constant: "EKS", Order: 40,
	Summary: "Drains the node during a notice of 2m if the cluster has an interruption handler, and deletes what is left.",
	Options: []string{"notice", "noDrain"},
	Writes:  drainDuringNoticeWrites,
	Plan:    planEKS,
})

func planEKS(in Input) (Plan, error) {
	// Nodes may differ. If any of them may be drained, the drain is emulated.
	var handler provider.Handler
	for _, node := range in.Nodes {
		if handler = provider.HandlerFor(in.Cluster.Cluster, node); handler.Presence != provider.Absent {
			break
		}
	}
	if !in.Take.NoDrain && handler.Presence != provider.Absent {
		cloud, _ := provider.CloudNamed("eks")
		return drainDuringNotice(in.Take.Notice.Or(cloud.Notice), handler), nil
	}
	plan := deleteAll(abruptGrace)
	if !in.Take.NoDrain {
		plan.addCaveat("No drain was emulated, because %s.", handler.Evidence)
	}
	plan.addCaveat("The real machine would keep running during its notice, and then shut down. Its pods get SIGTERM "+
		"only on AL2023 from Kubernetes 1.34. Otherwise Kubernetes notices the loss after about %s.", provider.Detection)
	return plan, nil
}

func drainDuringNoticeWrites(take scenarios.Take) Writes {
	return Writes{Cordon: true, Evict: !take.NoDrain, Delete: true}
}

func drainDuringNotice(notice time.Duration, handler provider.Handler) Plan {
	plan := Plan{
		Stop: Stop{By: ByEvictionUntilNotice, Notice: notice},
		Action: fmt.Sprintf(
			"cordon, then evict every pod; PDBs are respected for %s, and the remaining pods are then deleted", notice),
	}
	if handler.Presence == provider.Unsure {
		plan.addCaveat("It is not known whether anything would drain the node: %s. "+
			"A drain was emulated. Use --no-drain to test the other case.", handler.Evidence)
	} else {
		plan.addCaveat("A drain was emulated, because %s. A real drain starts a few seconds into the notice, "+
			"and sometimes not at all. Use --no-drain to test that case.", handler.Evidence)
	}
	return plan
}
