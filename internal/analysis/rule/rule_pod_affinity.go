package rule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/cluster/placement"
)

var blockedByPodAffinity = nearest(placement.PodAffinity)

var _ = register(&Rule{
	Name: "pod-affinity", Severity: result.Error, Topic: Place, rank: 300,
	Doc: "A required pod affinity leaves no node for the replacement if the pods that it must run next to " +
		"were lost too.",
	predict: blockedByPodAffinity.predict(softenAffinity),
	explain: blockedByPodAffinity.explain(softenAffinity),
})

func softenAffinity(f *finding, a *app, _ *placement.Reason) *finding {
	f.fix = advise("Make the podAffinity preferred instead of required, or run the pods that it needs on more nodes.")
	if affinity := a.template().Affinity; affinity != nil && affinity.PodAffinity != nil {
		preferred := slices.Clone(affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
		for _, term := range affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			preferred = append(preferred, corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
		}
		f.fix.patch = a.patchPod(patch.Under("affinity.podAffinity",
			patch.Remove("requiredDuringSchedulingIgnoredDuringExecution"),
			patch.Set("preferredDuringSchedulingIgnoredDuringExecution", preferred)))
	}
	return f
}
