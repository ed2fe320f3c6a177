package rule

import "github.com/spotchaos/spotchaos/chaos/result"

var _ = register(&Rule{
	Name: "node-wait", Severity: result.Info, Topic: Start, rank: 540,
	Doc: "The replacement had to wait for a new node to boot. That is how a full spot pool is meant to work, and it matters only when the wait breaks an objective.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d := c.delayed(notableFault, always, result.PhaseNode)
		if d == nil || !gotNewNode(d.worst) {
			return nil
		}
		f := found("%s waited %s for the new node %s.", d.worst.replacementName(), d, d.worst.Replacement.Node)
		if s := c.unschedulable()[c.ref.UID]; s != nil {
			f.because("No node could take it: " + s.Why())
		}
		f.fix = advise("Keep a node's worth of room free, with placeholder pods of a negative priorityClassName that real ones displace.")
		return d.explains(f.sharing("boot"))
	}),
})
