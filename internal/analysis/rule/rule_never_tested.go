package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var neverTested = register(&Rule{
	Name: "never-tested", Severity: result.Info, Topic: Context, rank: 630,
	Doc: "A workload runs on spot nodes but is never tested, because an annotation protects all its nodes from " +
		"drills. The cloud ignores such annotations.",
})

// Protected is a node that drills leave alone, and why.
type Protected struct {
	Node   *snapshot.Node
	Reason string
}

// NeverTested names the workloads whose every pod on the nodes of a fleet is on a protected one.
func NeverTested(cluster *snapshot.Index, fleet []*snapshot.Node, protected []Protected) (findings []result.Finding) {
	drillable := map[string]bool{}
	for _, node := range fleet {
		drillable[node.Name] = true
	}
	for _, p := range protected {
		delete(drillable, p.Node.Name)
	}
	seen := map[snapshot.Ref]bool{}
	for _, p := range protected {
		for _, pod := range cluster.PodsOn(p.Node.Name) {
			owner := cluster.OwnerOf(pod)
			if !pod.Active() || pod.NodeAgent() || seen[owner] {
				continue
			}
			seen[owner] = true
			if every(cluster.PodsOf(owner.UID), func(other *snapshot.Pod) bool {
				return !other.Active() || !drillable[other.Node]
			}) {
				f := found("%s runs on spot but is never tested: "+
					"drills skip its node %s, which the cloud can still preempt.", owner, p.Node.Name).
					on(subject{pod.Namespace, owner}).because(p.Reason).
					fixedBy(advise("Move what must not be disrupted to on-demand nodes, or remove the annotation."))
				f.rule, f.severity = neverTested, neverTested.Severity
				findings = append(findings, f.public())
			}
		}
	}
	return findings
}
