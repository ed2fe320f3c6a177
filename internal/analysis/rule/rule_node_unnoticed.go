package rule

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/say"
)

var _ = register(&Rule{
	Name: "node-unnoticed", Severity: result.Warning, Topic: Survive, rank: 200,
	Doc: "A machine that dies with no notice stays Ready for about 50 s. " +
		"By default, its pods then tolerate the dead node for another 300 s. The workload can change only the second wait.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d := c.delayed(notableFault, func(v *victim) bool {
			return !v.restartedOnNewMachine()
		}, result.PhaseDetection, result.PhaseToleration)
		if d == nil {
			return nil
		}
		v := d.worst
		f := found("%s died with no notice, and Kubernetes did not detect that for %s.", v.Node,
			say.Seconds(v.spent(result.PhaseDetection)))
		f.fix = advise("The detection time is set in the control plane. " +
			"Keep a second replica on another node, and have clients retry on a new connection.")
		if tolerated := v.spent(result.PhaseToleration); tolerated > 0 {
			f.message += fmt.Sprintf(" %s then tolerated the dead node for %s before it could be replaced.", v.Name,
				say.Seconds(tolerated))
			if tolerated > shortToleration {
				f.fix = tolerateBriefly(c.app)
			}
		}
		if c.workload.WaitsForPodToEnd() {
			// https://kubernetes.io/docs/concepts/cluster-administration/node-shutdown/#non-graceful-node-shutdown
			f.message += fmt.Sprintf(" A %s replaces the pod only when the dead Node is deleted or marked out of "+
				"service, which can take longer.", c.ref.Kind)
			f.fix = advise("Make sure that the Node of a dead machine is deleted soon, or gets the taint " +
				"node.kubernetes.io/out-of-service. " +
				"A shorter toleration alone does not help.")
		}
		return c.blame(d.explains(f), result.ObjectiveDeadEndpoint)
	}),
})

const shortToleration = 10

func tolerateBriefly(a *app) fix {
	keys := []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}
	tolerations := lists.Where(a.template().Tolerations, func(t corev1.Toleration) bool {
		return !slices.Contains(keys, t.Key)
	})
	for _, key := range keys {
		tolerations = append(tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
			TolerationSeconds: ptr.To[int64](shortToleration),
		})
	}
	return advise("Set tolerationSeconds to %d for the not-ready and unreachable taints.", shortToleration).
		with(a.patchPod(patch.Set("tolerations", tolerations)))
}
