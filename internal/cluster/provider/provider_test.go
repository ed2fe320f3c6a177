package provider

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

func TestTheTaintsOfALeavingNodeAreNotOnesToTolerate(t *testing.T) {
	for key, leaving := range map[string]bool{
		"remediator.kubernetes.azure.com/unschedulable": true,
		"autoscaling.gke.io/defrag-candidate":           true,
		"ToBeDeletedByClusterAutoscaler":                true,
		"karpenter.sh/disrupted":                        true,
		"kubernetes.azure.com/scalesetpriority":         false,
	} {
		taint := corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
		if IsTemporary(taint) != leaving || BeingEmptied(&snapshot.Node{Taints: []corev1.Taint{taint}}) != leaving {
			t.Errorf("%s: want leaving to be %t", key, leaving)
		}
	}
}

func TestEksctlNodesWithoutALifecycleLabelAreNamed(t *testing.T) {
	node := func(pool, key, value string) *snapshot.Node {
		labels := map[string]string{"alpha.eksctl.io/nodegroup-name": pool, key: value}
		return &snapshot.Node{Meta: snapshot.Meta{Labels: labels}}
	}
	known := []*snapshot.Node{node("a", "node-lifecycle", "on-demand"), node("b", "eks.amazonaws.com/nodegroup", "b")}
	if hint := UnlabelledSpotHint(known); hint != "" {
		t.Errorf("these nodes say what they are, but the hint is %q", hint)
	}
	hint := UnlabelledSpotHint(append(known, node("c", "zone", "1"), node("c", "zone", "2")))
	if !strings.Contains(hint, "may be spot nodes: c.") {
		t.Errorf("got %q", hint)
	}
}
