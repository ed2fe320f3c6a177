package placement

import (
	"cmp"
	"slices"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// queue lists the groups to judge in the order in which they are placed.
func (t *attempt) queue() []*group {
	groups := slices.DeleteFunc(slices.Clone(t.groups), func(g *group) bool { return g.competitor })
	// The hardest go first, so that what is left over is not the fault of the order.
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(len(a.feasibleNodes), len(b.feasibleNodes)),
			slices.Compare(b.need, a.need))
	})
	return groups
}

// pack plays one likely course of the scheduler, and leaves the trial as it found it.
func (t *attempt) pack() map[*snapshot.Pod]*Placement {
	groups := t.queue()
	placed := map[*group][]int{}
	for progress := true; progress; { // one pod's arrival can open a node to another
		progress = false
		for _, g := range groups {
			found := t.fill(g, len(g.pods)-len(placed[g]))
			placed[g] = append(placed[g], found...)
			progress = progress || len(found) > 0
		}
	}

	placements := map[*snapshot.Pod]*Placement{}
	for _, g := range groups {
		var reasons []Reason
		if g.unplaced = len(g.pods) - len(placed[g]); g.unplaced > 0 {
			reasons, g.mayPreempt = t.explain(g), t.couldPreempt(g)
		}
		for i, pod := range g.pods {
			if i < len(placed[g]) {
				placements[pod] = &Placement{Pod: pod, Node: t.nodes[placed[g][i]].Name}
			} else {
				placements[pod] = &Placement{Pod: pod, Reasons: reasons}
			}
		}
	}
	for g, nodes := range placed {
		t.empty(g, nodes)
	}
	for _, g := range groups {
		g.unschedulable = g.unplaced > 0 && (t.failsAlone(g) || t.exceedsCapacity(g))
	}
	return placements
}

// fill places up to so many of g's pods, each on the emptiest node, as the scheduler does by default.
func (t *attempt) fill(g *group, pods int) (placed []int) {
	var nodes []int
	for range pods {
		if nodes = t.feasible(g, nodes[:0]); len(nodes) == 0 {
			break
		}
		best, most := nodes[0], int64(-1)
		for _, n := range nodes {
			if copies := t.copies(g, n); copies > most {
				best, most = n, copies
			}
		}
		t.put(g, best, 1)
		placed = append(placed, best)
	}
	return placed
}

func (t *attempt) empty(g *group, nodes []int) {
	for _, n := range nodes {
		t.put(g, n, -1)
	}
}

// copies is how many of g's pods the node has room for.
func (t *attempt) copies(g *group, n int) int64 {
	copies := int64(-1)
	for r, need := range g.need {
		if need > 0 && (copies < 0 || t.room[r][n]/need < copies) {
			copies = t.room[r][n] / need
		}
	}
	return copies
}
