package placement_test

import (
	"fmt"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/spotchaos/spotchaos/internal/cluster/placement"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

const placeholder = "priority: -1\ncontainers: [{name: idle, image: pause, resources: {requests: {cpu: 2}}}]\n"

func preemptions(outcome placement.Outcome) string {
	names := func(pods []*snapshot.Pod) (names []string) {
		for _, pod := range pods {
			names = append(names, pod.Name)
		}
		return names
	}
	text := ""
	for _, placement := range outcome.Placements {
		if p := placement.Preemption; p != nil {
			text += fmt.Sprintf("%v on %s or %v, needed %v. ", names(p.Victims), p.Node, names(p.Alternatives), p.Needed)
		}
	}
	return text
}

func TestPreemptionNamesItsVictims(t *testing.T) {
	const urgent = "priority: 100\n"
	for name, c := range map[string]struct {
		build   func(*world)
		verdict placement.Verdict
		want    string
	}{
		"as few as make room, the least important first": {func(w *world) {
			w.pods("web", cpu("1")+urgent, "lost")
			w.pods("low", cpu("1")+"priority: 1", "n1")
			w.pods("middle", cpu("1")+"priority: 2", "n1")
			w.pods("peer", cpu("2")+urgent, "n2")
		}, placement.Unsure, "[low-0] on n1 or [], needed true. "},
		"the node whose victims have the lowest priority": {func(w *world) {
			w.pods("web", cpu("2")+urgent, "lost")
			w.pods("middle", cpu("2")+"priority: 2", "n1")
			w.pods("low", cpu("1")+"priority: 1", "n2", "n2")
		}, placement.Unsure, "[low-0 low-1] on n2 or [middle-0], needed true. "},
		"a PDB counts before priority": {func(w *world) {
			w.pods("web", cpu("2")+urgent, "lost")
			w.pods("middle", cpu("2")+"priority: 2", "n1")
			w.pods("low", cpu("2")+"priority: 1", "n2")
			w.add(&policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "low"},
				Spec: policyv1.PodDisruptionBudgetSpec{
					MinAvailable: new(intstr.FromInt32(1)),
					Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": "low"}},
				},
			})
		}, placement.Unsure, "[middle-0] on n1 or [low-0], needed true. "},
		"each replacement has victims of its own": {func(w *world) {
			w.pods("web", cpu("2")+urgent, "lost", "lost")
			w.pods("low", cpu("2"), "n1", "n2")
		}, placement.Unsure, "[low-0] on n1 or [low-1], needed true. [low-1] on n2 or [], needed true. "},
		"only if another pod takes the free room first": {func(w *world) {
			w.pods("large", cpu("2")+urgent, "lost")
			w.pods("small", cpu("1")+urgent, "lost")
			w.pods("low", cpu("1"), "n2")
		}, placement.Unsure, "[low-0] on n2 or [], needed false. "},
		"free room is used first": {func(w *world) {
			w.pods("web", cpu("2")+urgent, "lost")
			w.pods("low", cpu("2"), "n1")
		}, placement.Yes, ""},
		"preemptionPolicy Never": {func(w *world) {
			w.pods("web", cpu("2")+urgent+"preemptionPolicy: Never", "lost")
			w.pods("low", cpu("2"), "n1", "n2")
		}, placement.No, ""},
		"a placeholder's room is free, and it needs none": {func(w *world) {
			w.pods("web", cpu("2"), "lost", "lost")
			w.pods("spare", placeholder, "lost", "n1", "n2", "")
		}, placement.Yes, ""},
		"a placeholder's room is not free for a pod that never preempts": {func(w *world) {
			w.pods("web", cpu("2")+"preemptionPolicy: Never", "lost")
			w.pods("spare", placeholder, "n1", "n2")
		}, placement.No, ""},
		"a working pod below the placeholders goes before them": {func(w *world) {
			w.pods("web", cpu("2"), "lost")
			w.pods("spare", placeholder, "n1")
			w.pods("batch", cpu("2")+"priority: -5", "n2")
		}, placement.Unsure, "[batch-0] on n2 or [], needed true. "},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("lost", "a", "8")
			w.node("n1", "a", "2")
			w.node("n2", "a", "2")
			c.build(w)
			if outcome := w.lose("lost"); outcome.Verdict != c.verdict || preemptions(outcome) != c.want {
				t.Errorf("got %v, %q\nwant %v, %q", outcome.Verdict, preemptions(outcome), c.verdict, c.want)
			}
		})
	}
}
