package rule

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
)

var _ = register(&Rule{
	Name: "readiness-gate", Severity: result.Warning, Topic: Start, rank: 565,
	Doc: "The containers of the replacement were ready, but the pod had to wait for a readiness gate. " +
		"Another controller sets that condition, usually the one that adds the pod to a cloud load balancer. " +
		"A faster program does not help.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d := c.delayed(notableWait, func(v *victim) bool { return v.TakenOverBy == "" }, result.PhaseReadinessGate)
		if d == nil {
			return nil
		}
		webhooks := distinct(d.worst.replacement.Last().Spec.ReadinessGates, func(g corev1.PodReadinessGate) string {
			return string(g.ConditionType)
		})
		f := found("The containers of %s were ready, but it waited %s for the readiness gate %s.",
			d.worst.replacementName(), d, some(webhooks))
		f.fix = advise("Look at the controller that sets this condition: its logs, how many objects it handles at once, " +
			"and the interval and threshold of the load balancer's health check. " +
			"Do not remove the gate, because it protects requests.")
		return d.explains(f.sharing(some(webhooks)))
	}),
})
