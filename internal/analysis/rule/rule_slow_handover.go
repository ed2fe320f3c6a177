package rule

import "github.com/spotchaos/spotchaos/chaos/result"

var _ = register(&Rule{
	Name: "slow-handover", Severity: result.Info, Topic: Start, rank: 580,
	Doc: "A StatefulSet creates no replacement until the old pod is gone. In a node shutdown, no controller does. " +
		"The time that the old pod needs to stop then adds to the recovery.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d := c.delayed(notableWait, func(v *victim) bool { return len(v.StuckOn) == 0 }, result.PhaseOldPod)
		if d == nil {
			return nil
		}
		f := found("No replacement was created for %s, while %s waited for %s to end.", d, c.name, d.worst.Name)
		f.fix = advise("Make the program exit sooner after SIGTERM.")
		if sleep := c.preStop(); sleep.Seconds() >= d.seconds/2 {
			f.fix = advise("Shorten the sleep of %s in lifecycle.preStop.", span(sleep))
		}
		if d.worst.spent(result.PhaseDetection) > 0 {
			f.fix = advise("No kubelet is left to confirm that the pod has ended. " +
				"Make sure that the Node object of a dead machine is deleted quickly, as a cloud controller does.")
		}
		return d.explains(f)
	}),
})
