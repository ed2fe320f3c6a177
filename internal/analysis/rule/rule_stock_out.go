package rule

import (
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
)

var _ = register(&Rule{
	Name: "stock-out", Severity: result.Warning, Topic: Place, rank: 240,
	Doc: "The autoscaler asked for a node, and the cloud had none. " +
		"That is most likely just after a preemption, which has the same cause. A cloud quota can also cause it.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d, said := c.delayedByAutoscaler("FailedScaleUp on") // it names the cause, which a later back-off does not
		if d == nil {
			d, said = c.delayedByAutoscaler("backoff after failed scale-up", "required offering",
				"filtered out all available instance types")
		}
		if d == nil {
			return nil
		}
		f := found("%s had no node for %s, because the autoscaler could not get one from the cloud.",
			d.worst.replacementName(), d)
		f.fix = advise("Offer the autoscaler more machine types and zones, and an on-demand pool to fall back on.")
		if _, cause, named := strings.Cut(said, "with this pod failed: "); named &&
			!strings.Contains(cause, "out of resources") {
			f.fix = advise("Remove what stopped the scale-up, such as a quota or an address range that is used up; " +
				"the evidence names it.")
		}
		return d.explains(f.sharing("cloud").because(said))
	}),
})

// delayedByAutoscaler finds a wait for a node about which an autoscaler said one of these things.
func (c *affectedWorkload) delayedByAutoscaler(phrases ...string) (d *delay, said string) {
	saying := func(v *victim) string {
		for _, event := range slices.Backward(c.replacementEvents(v, "FailedScaleUp", "NotTriggerScaleUp",
			"FailedScheduling")) {
			if line := quote(event); slices.ContainsFunc(phrases, func(phrase string) bool {
				return strings.Contains(line, phrase)
			}) {
				return line
			}
		}
		return ""
	}
	if d = c.delayed(notableFault, func(v *victim) bool { return saying(v) != "" }, result.PhaseNode,
		result.PhaseScheduling); d == nil {
		return nil, ""
	}
	return d, saying(d.worst)
}
