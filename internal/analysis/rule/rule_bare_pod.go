package rule

import "github.com/spotchaos/spotchaos/chaos/result"

var _ = register(&Rule{
	Name: "bare-pod", Severity: result.Error, Topic: Move, rank: 140,
	Doc: "A pod with no owner is never replaced. A run disrupts such a pod only with `--force`. " +
		"The pods of an operator have an owner.",
	check: func(c *candidate) *finding {
		if !c.bare() {
			return nil
		}
		return found("%s has no owner, so nothing replaces it after a preemption.", c.name).makes(Unsuitable).
			fixedBy(giveOwner)
	},
	predict: eachAtRisk(func(e *workloadAtRisk) *finding {
		if !e.bare() {
			return nil
		}
		return found("%s has no owner, and will be lost permanently.", e.name).harmful(true).fixedBy(giveOwner)
	}),
	explain: eachAffected(func(c *affectedWorkload) *finding {
		if !c.bare() || !c.victims[0].disrupted() || c.victims[0].RestartedInPlace {
			return nil
		}
		f := found("%s had no owner, and is lost permanently.", c.name).at(result.Warning).hitting(1).fixedBy(giveOwner)
		return c.blame(f, result.ObjectiveRecovery, result.ObjectiveGap)
	}),
})

var giveOwner = advise("Move its spec into the template of a Deployment or a Job.")
