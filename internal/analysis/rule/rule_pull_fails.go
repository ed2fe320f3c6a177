package rule

import (
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "pull-fails", Severity: result.Warning, Topic: Start, rank: 360,
	Doc: "Nobody notices that an image can no longer be pulled while the old node has it in its cache.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d := c.delayed(notableFault, func(v *victim) bool { return failedPull(v) != nil }, startPhases...)
		if d == nil {
			return nil
		}
		status := failedPull(d.worst)
		f := found("%s could not pull %s (%s).", d.worst.replacementName(), c.container(status.Name).Image, status.Reason)
		f.fix = advise("Check that the image still exists, and that imagePullSecrets or the new node's identity may read it.")
		return d.explains(f.because(lastEventWith(c.replacementEvents(d.worst, "Failed", "BackOff"))))
	}),
})

// startPhases run from the first pull until the pod is ready. Restarts can put the time in any of them.
var startPhases = []result.PhaseName{result.PhasePulling, result.PhaseInit, result.PhaseStarting, result.PhaseReadiness}

func failedPull(v *victim) *snapshot.Container {
	return v.replacementContainer(func(c snapshot.Container) bool {
		return slices.Contains([]string{
			"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull",
		}, c.Reason)
	})
}
