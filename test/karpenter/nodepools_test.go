//go:build karpenter

package karpenter

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/platform"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

func setCapacityTypes(w *testcluster.World, values string) {
	_, err := w.Dynamic.Resource(nodePools).Patch(w.T.Context(), w.Name, types.JSONPatchType,
		[]byte(`[{"op": "replace", "path": "/spec/template/spec/requirements/0/values", "value": `+values+`}]`),
		metav1.PatchOptions{})
	testcluster.Must(w.T, err)
}

// platformIn runs a command, whatever its verdict is.
func platformIn(w *testcluster.World, args ...string) platform.Answer {
	command := w.Command(append(args, "-o", "json")...).Begin()
	command.Code()
	var answer struct{ Platform platform.Answer }
	if err := json.Unmarshal([]byte(command.Out()), &answer); err != nil {
		w.T.Fatalf("%s: %v\n%s", args[0], err, command.Err())
	}
	return answer.Platform
}

// karpenterSaid reports whether an Event about an object has a phrase.
func karpenterSaid(w *testcluster.World, object, phrase string) bool {
	events, err := w.Client.CoreV1().Events("").List(w.T.Context(),
		metav1.ListOptions{FieldSelector: "source=karpenter,involvedObject.name=" + object})
	testcluster.Must(w.T, err)
	for _, event := range events.Items {
		if strings.Contains(event.Message, phrase) {
			return true
		}
	}
	return false
}

func TestWhichNodePoolsReturnToSpot(t *testing.T) {
	t.Parallel()
	for name, disruption := range map[string]string{
		"a percentage that rounds up": `consolidateAfter: 0s, budgets: [{nodes: "1%"}]`,
		"a block of other reasons":    `consolidateAfter: 0s, budgets: [{nodes: "1"}, {nodes: "0", reasons: [Drifted, Empty]}]`,
		"a block at another time":     `consolidateAfter: 0s, budgets: [{nodes: "0", schedule: "0 0 29 2 *", duration: 1m}]`,
		"a block of this reason":      `consolidateAfter: 0s, budgets: [{nodes: "5"}, {nodes: "0%", reasons: [Underutilized]}]`,
		"only empty nodes":            `consolidateAfter: 0s, consolidationPolicy: WhenEmpty`,
		"never":                       `consolidateAfter: Never`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, pool{disruption: disruption})
			setCapacityTypes(w, `["on-demand"]`)
			node := deploy(w, app{Name: "web"})
			setCapacityTypes(w, `["spot", "on-demand"]`)
			var returned bool
			testcluster.Await(t, "Karpenter's decision", func() bool {
				pods := w.Pods("app=web")
				returned = len(pods) != 1 || pods[0].Spec.NodeName != node.Name
				return returned || karpenterSaid(w, w.Name, "Underutilized due to blocking budget") ||
					karpenterSaid(w, node.Name, "consolidation disabled") || karpenterSaid(w, node.Name, "policy WhenEmpty")
			})
			if answer := platformIn(w, "check", "-n", w.Name); slices.Contains(answer.NoReturnToSpot, w.Name) == returned {
				t.Errorf("Karpenter has moved the pod: %t. But check says: %s", returned, answer)
			}
		})
	}
}

// The NodePool no longer makes nodes with the label that the pod selects.
func TestEveryCommandNamesAPodWithNoNodePool(t *testing.T) {
	cluster := testcluster.Own(t, "--unthrottled")
	input, err := startKarpenter(cluster, "karpenter-no-nodepool")
	testcluster.Must(t, err)
	defer input.Close()
	w, spotOnly := cluster.NewWorld(t), pool{disruption: neverConsolidates}
	spotOnly.applyTo(w, "first")
	node := deploy(w, app{Name: "web", Service: true, Container: "resources: {requests: {cpu: 100m, memory: 64Mi}}",
		PodSpec: "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
			"[{matchExpressions: [{key: revision, operator: In, values: [first]}]}]}}}"})
	spotOnly.applyTo(w, "second")

	for _, command := range []string{"check", "capacity", "size", "forecast"} {
		answer := platformIn(w, command)
		if len(answer.NoNodePool) != 1 || !slices.Contains(answer.NoFallback, w.Name) {
			t.Errorf("%s says: %s", command, answer)
		}
	}
	expectBoth := func(what, text string, phrases ...string) {
		for _, phrase := range phrases {
			if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
				t.Errorf("%s does not say %q:\n%s", what, phrase, text)
			}
		}
	}
	expectBoth("rehearse", w.Command("rehearse", "--dry-run").Expect(0).Err(),
		"No NodePool can launch a node for", "cannot fall back to on-demand")
	expectBoth("the plan", w.Command("run", "karpenter", "--dry-run", "--allow-last-node", "--max-percent", "100").Expect(0).Out(),
		"no-nodepool", "no-fallback")

	watch := w.Command("watch", "--timeout", "10s", "--history=false", "-o", "json").Begin()
	watch.AwaitLog("watching")
	deleteNodeClaim(w, node)
	testcluster.Await(t, "Karpenter to refuse the replacement", func() bool {
		pods := w.Pods("app=web")
		return len(pods) == 1 && karpenterSaid(w, pods[0].Name, "incompatible requirements")
	})
	watch.AwaitLog("measured")
	testcluster.Must(t, watch.Process.Signal(os.Interrupt))
	findings := watch.Expect(1).Result().Findings
	for rule, severity := range map[string]result.Severity{"no-nodepool": result.Error, "no-fallback": result.Warning} {
		if !slices.ContainsFunc(findings, func(f result.Finding) bool { return f.Rule == rule && f.Severity == severity }) {
			t.Errorf("watch has no %s of the rule %s: %+v", severity, rule, findings)
		}
	}
}
