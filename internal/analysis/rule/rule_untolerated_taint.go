package rule

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/cluster/placement"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var blockedByTaint = nearest(placement.Taint)

var untoleratedTaint = register(&Rule{
	Name: "untolerated-taint", Severity: result.Error, Topic: Place, rank: 310,
	Doc: "The nodes that could run a pod have a taint that it does not tolerate. In `check` this is the taint of " +
		"the spot nodes. AKS always sets one. On other clouds it is read from the spot nodes or the NodePools.",
	check: func(c *candidate) *finding {
		requirement, _ := c.spotRequirement()
		taint, barred := c.spotTaint()
		if !barred || requirement == neverSpot || c.bare() {
			return nil
		}
		f := found("%s does not tolerate %s, the taint of spot nodes, so it cannot move there.", c.name,
			taint.ToString()).at(result.Warning)
		switch {
		case requirement == onlySpot:
			f = found("%s must run on spot nodes but does not tolerate their taint %s, so it can run nowhere.", c.name,
				taint.ToString())
		case c.ref.Kind == snapshot.KindDaemonSet:
			f.message = fmt.Sprintf("%s does not tolerate %s, so spot nodes run without it.", c.name, taint.ToString())
		}
		if requirement == onlySpot {
			return f.fixedBy(tolerate(c.app, taint).automatic())
		}
		return f.fixedBy(tolerate(c.app, taint))
	},
	predict: blockedByTaint.predict(tolerateReason),
	explain: blockedByTaint.explain(tolerateReason),
})

func tolerateReason(f *finding, a *app, r *placement.Reason) *finding {
	f.fix = advise("Add the taint to tolerations, or keep room on nodes without it.")
	// The Subject has the form key=value:effect. The node may have got the taint only during the run.
	key, _, _ := strings.Cut(strings.ReplaceAll(r.Subject, "=", ":"), ":")
	if provider.IsTemporary(corev1.Taint{Key: key}) {
		return f.fixedBy(advise("Keep room on other nodes. Do not tolerate this taint: " +
			"it marks a node that is leaving or not ready."))
	}
	if len(r.Nodes) == 0 {
		return f
	}
	for _, taint := range cmp.Or(a.index.Node(r.Nodes[0]), &snapshot.Node{}).Taints {
		if taint.ToString() == r.Subject && isPermanent(taint) {
			f.fix = tolerate(a, taint)
			f.fix.text += " If those nodes are set aside for other work, keep room elsewhere."
		}
	}
	return f
}

// isPermanent reports whether a taint keeps pods away by design, and not for a passing state of the node.
func isPermanent(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !provider.IsTemporary(taint)
}

func tolerationFor(taint corev1.Taint) corev1.Toleration {
	return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
}

func tolerate(a *app, taint corev1.Taint) fix {
	return advise("Add %s to tolerations.", taint.ToString()).with(a.patchPod(a.tolerating(taint)))
}

func (a *app) tolerating(taint corev1.Taint) patch.Fields {
	return patch.Append("tolerations", a.template().Tolerations,
		patch.Set("key", taint.Key), patch.Set("value", taint.Value), patch.Set("effect", taint.Effect))
}

func (a *app) tolerates(taint corev1.Taint) bool {
	return placement.Admits(&snapshot.Node{Taints: []corev1.Taint{taint}},
		&corev1.PodSpec{Tolerations: a.spec.Tolerations})
}
