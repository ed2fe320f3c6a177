package rule

import "github.com/spotchaos/spotchaos/chaos/result"

var _ = register(&Rule{
	Name: "node-wait", Severity: result.Info, Topic: Start, rank: 540,
	Doc: "The replacement had to wait for a new node to boot. " +
		"That is normal for a full spot pool, and matters only if the wait breaks an objective.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d := c.delayed(notableFault, always, result.PhaseNode)
		if d == nil || !gotNewNode(d.worst) {
			return nil
		}
		f := found("%s waited %s for the new node %s.", d.worst.replacementName(), d, d.worst.Replacement.Node)
		if s := c.unschedulable()[c.ref.UID]; s != nil {
			f.because("No node could take it: " + s.Why())
		}
		f.fix = advise("Keep enough free capacity for the pods of one node. " +
			"Placeholder pods with a negative priority can reserve it, because real pods preempt them.")
		return d.explains(f.sharing("boot"))
	}),
})
