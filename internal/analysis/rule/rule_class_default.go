package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "class-default", Severity: result.Warning, Topic: Platform, rank: 490,
	Doc: "A ComputeClass leaves `whenUnsatisfiable` to its default, which was `ScaleUpAnyway` before GKE 1.33 and " +
		"is `DoNotScaleUp` since.",
	checkCluster: eachClass(func(class *snapshot.Custom) *finding {
		if class.ComputeClass.WhenUnsatisfiable != "" {
			return nil
		}
		choice := "DoNotScaleUp"
		if prefersSpot(class) {
			choice = "ScaleUpAnyway"
		}
		return found("The ComputeClass %s leaves whenUnsatisfiable unset, so whether its pods wait or get any machine "+
			"depends on the version of GKE.", class.Name).
			fixedBy(advise("Set whenUnsatisfiable: ScaleUpAnyway to take a default machine, or DoNotScaleUp to wait.").
				with(patchClass(class.Name, patch.Set("whenUnsatisfiable", choice))))
	}),
})
