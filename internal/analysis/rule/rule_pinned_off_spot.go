package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "pinned-off-spot", Severity: result.Info, Topic: Move, rank: 600,
	Doc: "A workload that asks for on-demand nodes cannot move until that is changed. " +
		"It is never ready, and its saving is not counted.",
	check: func(c *candidate) *finding {
		pin := c.pinOffSpot()
		if pin == "" || c.ref.Kind == snapshot.KindDaemonSet {
			return nil
		}
		return found("%s is pinned off spot nodes by %s, so no saving is counted for it.", c.name, pin).makes(Fixable).
			fixedBy(advise("No change is needed if that is on purpose. " +
				"To move it, fix its other findings and then remove that requirement."))
	},
})
