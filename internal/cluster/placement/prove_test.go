package placement_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/placement"
)

// The real scheduler takes one course, so it seldom shows a bound to be wrong. Trying every course does.
func TestTheBoundsHoldInEveryCourse(t *testing.T) {
	verdicts := map[placement.Verdict]int{}
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 1))
		pick := func(values ...string) string { return values[r.IntN(len(values))] }
		w, nodes := newWorld(t), []string{"n0", "n1", "n2", "n3", "n4"}[:3+r.IntN(3)]
		for _, name := range nodes {
			w.node(name, pick("a", "b", "c"), pick("2", "3", "4"))
		}
		apps := []string{"web", "api", "db"}
		for _, app := range apps {
			other := pick(app, app, pick(apps...))
			spec := fmt.Sprintf("containers: [{name: app, resources: {requests: {cpu: %s, memory: %s}}}]\n",
				pick("300m", "500m", "1"), pick("1Gi", "1Gi", "3Gi")) +
				pick("", "", "", affinity(pick("podAntiAffinity", "podAntiAffinity", "podAffinity"), other,
					pick(corev1.LabelHostname, corev1.LabelTopologyZone))) +
				pick("", spread(other, pick(corev1.LabelHostname, corev1.LabelTopologyZone),
					pick("", "", "minDomains: 3", "nodeTaintsPolicy: Honor")))
			w.pods(app, spec, []string{"n0", pick(nodes...), pick("n0", ""), pick(nodes[1:]...)}[r.IntN(2):2+r.IntN(3)]...)
		}
		m := w.model()
		loss := placement.Loss{Gone: nodes[:1], Pods: m.Displaced("n0")}
		if r.IntN(2) == 0 {
			loss.Gone, loss.Cordoned = nil, loss.Gone
		}
		bounds, search := m.ByBoundsAndBySearch(loss)
		if verdicts[bounds]++; bounds != placement.Unsure && bounds != search {
			t.Errorf("seed %d: the bounds say %v, and the search %v", seed, bounds, search)
		}
	}
	if verdicts[placement.Yes] < 200 || verdicts[placement.No] < 200 {
		t.Errorf("the bounds decide too little: %v", verdicts)
	}
}
