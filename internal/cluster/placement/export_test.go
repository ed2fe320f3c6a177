package placement

import "slices"

// ByBoundsAndBySearch is what the bounds alone say of a loss, and what trying every course says.
func (m *Model) ByBoundsAndBySearch(loss Loss) (bounds, search Verdict) {
	t := m.newTrial(loss)
	t.prove()
	t.pack()
	switch {
	case slices.ContainsFunc(t.groups, func(g *group) bool { return g.unschedulable }):
		bounds = No
	case slices.ContainsFunc(t.groups, func(g *group) bool { return !g.safe && !g.competitor }):
		bounds = Unsure
	}
	return bounds, t.search(slices.ContainsFunc(t.groups, func(g *group) bool { return g.unplaced > 0 }))
}
