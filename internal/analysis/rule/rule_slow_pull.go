package rule

import "github.com/spotchaos/spotchaos/chaos/result"

var _ = register(&Rule{
	Name: "slow-pull", Severity: result.Info, Topic: Start, rank: 550,
	Doc: "A replacement must first pull its image if its node does not have it. A new spot node has no images.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d := c.delayed(notableWait, func(v *victim) bool { return failedPull(v) == nil }, result.PhasePulling)
		if d == nil {
			return nil
		}
		f := found("%s spent %s pulling its image.", d.worst.replacementName(), d).
			because(lastEventWith(c.replacementEvents(d.worst, "Pulling", "Pulled")))
		return d.explains(f.fixedBy(advise("Make the image smaller, serve it from a registry in the cluster's region, " +
			"or turn on image streaming or preloading for the pool.")))
	}),
})
