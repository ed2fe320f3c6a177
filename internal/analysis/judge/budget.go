package judge

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// budget is a PodDisruptionBudget that covers a victim.
type budget struct {
	*snapshot.Budget
	workloads         []*workload
	blocked, breached figure
}

func (t *trial) measureBudgets() {
	for _, namespace := range t.namespaces() {
		budgets := t.PDBsIn(namespace)
		if len(budgets) == 0 {
			continue
		}
		slices.SortFunc(budgets, func(a, b timeline.History[*snapshot.Budget]) int { return snapshot.ByName(a.Last(), b.Last()) })
		pods := labelIndex{pods: t.PodsIn(namespace), byLabel: map[string]map[string][]podHistory{}}
		for _, history := range budgets {
			if b := t.measureBudget(history, pods.coveredBy(history.Last())); b != nil {
				t.budgets = append(t.budgets, b)
			}
		}
	}
}

// labelIndex spares a namespace with many budgets from matching each against every pod.
type labelIndex struct {
	pods    []podHistory
	byLabel map[string]map[string][]podHistory
}

func (x labelIndex) coveredBy(b *snapshot.Budget) []podHistory {
	candidates := x.pods
	if b.Spec.Selector != nil && len(b.Spec.Selector.MatchLabels) > 0 {
		key := slices.Min(slices.Collect(maps.Keys(b.Spec.Selector.MatchLabels)))
		if x.byLabel[key] == nil {
			x.byLabel[key] = map[string][]podHistory{}
			for _, pod := range x.pods {
				value := pod.Last().Labels[key]
				x.byLabel[key][value] = append(x.byLabel[key][value], pod)
			}
		}
		candidates = x.byLabel[key][b.Spec.Selector.MatchLabels[key]]
	}
	selector := b.Selector()
	return slices.DeleteFunc(slices.Clone(candidates), func(pod podHistory) bool { return !selector.Matches(labels.Set(pod.Last().Labels)) })
}

func (t *trial) measureBudget(history timeline.History[*snapshot.Budget], pods []podHistory) *budget {
	b := &budget{Budget: history.Last()}
	var victims []*victim
	var blocked []span
	stillBlocking := false
	for _, pod := range pods {
		v := t.victimOf[pod.Last().UID]
		if v == nil || history.Deleted() < v.loss.From || history.Created() > v.disrupted.at {
			continue
		}
		victims, v.budgets = append(victims, v), append(v.budgets, b.Name)
		if v.refused < v.disrupted.at {
			blocked = append(blocked, span{From: v.refused, To: v.refused + max(v.figures.blocked.value, v.figures.blocked.least)})
			stillBlocking = stillBlocking || !v.disrupted.came()
		}
	}
	if len(victims) == 0 {
		return nil
	}
	b.workloads, b.blocked = workloadsOf(victims), measured(timeline.Union(blocked...).Total())
	switch {
	case stillBlocking:
		b.blocked.most, b.blocked.reason = never, "it never allowed the eviction"
	case victims[0].loss.Observed:
		b.blocked = victims[0].figures.blocked
	}

	g := t.newGroup(record.Pods, membersOf(pods), victims)
	expected := constant(0)
	counted := map[types.UID]bool{}
	for _, pod := range pods {
		if owner := t.OwnerOf(pod.Last()).UID; !counted[owner] && left(pod) > g.start() {
			counted[owner], expected = true, expected.with(t.wantedBy(owner, t.PodsOf(owner), g.start()), add)
		}
	}
	// What was missing before, or is no longer wanted, is not the drill's breach.
	b.breached = t.timeBelow(&g, expected.with(constant(g.before), func(expected, before int) int {
		return min(b.Required(expected), expected, before)
	}))
	return b
}

func (b *budget) result() result.Budget {
	out := result.Budget{Namespace: b.Namespace, Name: b.Name, Workloads: namesOf(b.workloads)}
	out.BlockedSeconds, out.BlockedNote = b.blocked.export()
	out.BreachedSeconds, out.BreachedNote = b.breached.export()
	return out
}
