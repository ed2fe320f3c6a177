package rule

import "github.com/spotchaos/spotchaos/chaos/result"

var _ = register(&Rule{
	Name: "degraded", Severity: result.Warning, Topic: Context, rank: 600,
	Doc: "A workload had too few ready pods before the disruption. " +
		"If it had none, it does not fail or stop the run. A scheduled run skips the nodes of such workloads.",
	predict: eachAtRisk(func(e *workloadAtRisk) *finding {
		if !e.replicated() || e.ready >= e.replicas {
			return nil
		}
		f := found("%s has only %d of its %d pods ready.", e.name, e.ready, e.replicas)
		if e.losesAllReplicas() {
			f.message += " It will have a gap."
		}
		return f.harmful(true).fixedBy(repairFirst)
	}),
	explain: eachAffected(func(c *affectedWorkload) *finding {
		if !c.replicated() || c.replicas == 0 {
			return nil
		}
		if len(c.serving()) == 0 {
			return found("%s was already down before the disruption, so the run says nothing about it.", c.name).
				hitting(len(c.victims)).fixedBy(repairFirst)
		}
		if o := c.outage(); o != nil && c.replicas > 1 && len(o.away) == 1 && o.away[0].TakenOverBy == "" {
			return o.explains(found("%s, because %s was the only one of its %d pods that was ready.", o, o.away[0].Name,
				c.replicas)).fixedBy(repairFirst)
		}
		return nil
	}),
})

var repairFirst = advise("Bring all its pods to Ready, then run again. " +
	"If only one pod is meant to be Ready, as in a leader election, make the failover faster instead.")
