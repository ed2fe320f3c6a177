package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/output/render"
)

var _ = register(&Rule{
	Name: "budget-ignored", Severity: result.Warning, Topic: Survive, rank: 420,
	Doc: "A preemption does not ask a PodDisruptionBudget, or asks only until the notice ends. What keeps the promised number of pods is to have few on any one node.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		hit := lists.Where(c.victims, func(v *victim) bool { return v.disrupted() && v.PreemptedBy == "" && v.lost.Method != methodDrain })
		for _, pdb := range c.pdbResults {
			breach := result.LowerBound(pdb.BreachedSeconds, pdb.BreachedNote)
			if breach == 0 || len(hit) == 0 || c.measured.ReadyBefore < c.replicas {
				continue
			}
			why := "a preemption does not ask it"
			if respectsPDBs(hit[0].lost.Method) {
				why = "it holds only until the notice ends"
			}
			f := found("The budget %s was breached for %s: %s.", pdb.Name, render.Time(pdb.BreachedSeconds, pdb.BreachedNote), why)
			f.pods, f.cost, f.fix = len(hit), breach, spreadOut(c.app, victimPods(hit))
			if c.replicas == 1 {
				f.fix = addReplica(c.app)
			} else if len(hit) == 1 {
				f.fix = advise("Raise spec.replicas until the budget can spare one pod.")
			}
			return f.because(victimNames(hit) + " went with " + some(victimNodes(hit)))
		}
		return nil
	}),
})
