package rule

import "github.com/spotchaos/spotchaos/chaos/result"

// atLimit is how cluster-autoscaler, old and new, and then Karpenter say it.
var atLimit = []string{
	"max node group size reached", "max cluster", "max total nodes", `exceeded quota: "`, "exceed limits",
	"limits have been exhausted",
}

var _ = register(&Rule{
	Name: "autoscaler-limit", Severity: result.Warning, Topic: Place, rank: 250,
	Doc: "The autoscaler added no node, because its pools were at their maximum size. " +
		"A drained node still counts towards that size, but a preempted one would not.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d, said := c.delayedByAutoscaler(atLimit...)
		if d == nil {
			return nil
		}
		f := found("%s had no node for %s, because the autoscaler was at its limit.", d.worst.replacementName(), d)
		f.fix = advise("Raise the pool's maximum size (spec.limits in a Karpenter NodePool) by at least the nodes " +
			"that you expect to lose at once.")
		return d.explains(f.sharing("limit").because(said))
	}),
})
