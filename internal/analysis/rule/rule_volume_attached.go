package rule

import "github.com/spotchaos/spotchaos/chaos/result"

var _ = register(&Rule{
	Name: "volume-attached", Severity: result.Warning, Topic: Start, rank: 350,
	Doc: "A ReadWriteOnce volume cannot attach to the new node until it is detached from the old one. " +
		"If that node is dead, Kubernetes waits six minutes before it forces the detach.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		conflict := func(v *victim) string {
			return lastEventWith(c.replacementEvents(v, "FailedAttachVolume"), "Multi-Attach", "Waiting for detach")
		}
		if d := c.delayed(notableFault, func(v *victim) bool { return conflict(v) != "" }, result.PhaseVolumes); d != nil {
			claims := c.index.appOf(d.worst.pod).disks()
			f := found("%s waited %s for the PVC %s, whose volume was still attached to %s.", d.worst.replacementName(), d,
				some(claims), d.worst.Node)
			f.fix = advise("Make the pod stop within the notice, so that its volume is unmounted while the node still " +
				"runs. Make sure that the Node object of a dead machine is deleted quickly. Or keep the pod on on-demand nodes.")
			return d.explains(f.because(conflict(d.worst)))
		}
		d := c.delayed(notableWait, always, result.PhaseVolumes)
		if d == nil {
			return nil
		}
		f := found("%s waited %s for its volumes to be attached and mounted.", d.worst.replacementName(), d).at(result.Info)
		f.fix = advise("Look at the storage driver. For a large volume, securityContext.fsGroupChangePolicy: " +
			"OnRootMismatch saves a pass over its files.")
		return d.explains(f.because(
			lastEventWith(c.replacementEvents(d.worst, "FailedAttachVolume", "FailedMount", "SuccessfulAttachVolume"))))
	}),
})
