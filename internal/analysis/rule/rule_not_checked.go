package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// NotChecked is exported for the objects of which not even pods are known.
var NotChecked = register(&Rule{
	Name: "not-checked", Severity: result.Info, Topic: Context, rank: 640,
	Doc: "A workload never gets the status ready if spotchaos does not know its kind, or if its pod template is not " +
		"in the input. If its pods are visible, the other rules still check them.",
	checkCluster: func(s *checkContext) []finding {
		return ask(s.candidates, func(c *candidate) *finding {
			switch {
			case len(c.spec.Containers) == 0:
				return found("The pod template of %s is not in the input.", c.name).makes(Unknown).
					fixedBy(advise("Check it together with the object that holds its template."))
			case c.workload == nil && !c.bare() && c.role == "":
				return found("The %s %s creates its pods in a way that spotchaos cannot read.", c.ref.Kind, c.name).makes(Unknown).
					fixedBy(advise("Drill it, or say what its pods are with the annotation %s.", snapshot.RoleAnnotation))
			}
			return nil
		})
	},
})
