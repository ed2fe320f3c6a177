package rule

import "github.com/spotchaos/spotchaos/chaos/result"

var _ = register(&Rule{
	Name: "class-moves-state", Severity: result.Warning, Topic: Platform, rank: 480,
	Doc: "Active migration evicts pods whenever a preferred rule has capacity again. " +
		"That is fine for stateless pods, but it restarts a database at an unplanned time.",
	check: func(c *candidate) *finding {
		class := c.class()
		if class == nil || !class.ComputeClass.ActiveMigration.OptimizeRulePriority || !c.replicated() ||
			!c.stateful() || c.role == roleStateless {
			return nil
		}
		return found("%s keeps state, and the active migration of its ComputeClass %s evicts it whenever a preferred "+
			"machine is available.", c.name, class.Name).
			evenOnDemand().fixedBy(
			advise("Give it a ComputeClass of its own, with activeMigration.optimizeRulePriority left false."))
	},
})
