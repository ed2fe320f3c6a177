package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
)

var _ = register(&Rule{
	Name: "slow-failover", Severity: result.Warning, Topic: Survive, rank: 185,
	Doc: "In some workloads only some pods are ever Ready, such as the leader of an election. " +
		"Such a workload has recovered when a standby pod is Ready in the victim's place, and the replacement is running. " +
		"More replicas do not shorten that time.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		shorten := advise("Make the program give up its lease or lock when it gets SIGTERM, and shorten the time " +
			"after which a standby takes over.")
		if o := c.outage(); o != nil && o.away[0].TakenOverBy != "" {
			f := found("%s, until the standby pod %s took over from %s.", o, o.away[0].TakenOverBy, o.away[0].Name)
			return c.blame(o.explains(f).fixedBy(shorten), result.ObjectiveRecovery)
		}
		d := c.delayed(notableWait, func(v *victim) bool {
			return v.TakenOverBy != ""
		}, result.PhaseReadiness, result.PhaseReadinessGate)
		if d == nil {
			return nil
		}
		return d.explains(found("The standby pod %s needed %s to take over from %s.", d.worst.TakenOverBy, d,
			d.worst.Name).fixedBy(shorten))
	}),
})
