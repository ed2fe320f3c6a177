package placement

import (
	"encoding/binary"
	"slices"
)

// A search is for small cases. These limits keep it to some milliseconds.
const (
	searchPods = 16
	searchWork = 400_000 // nodes looked at
)

// explorer walks every order and every choice of nodes.
type explorer struct {
	*attempt
	leftOver bool
	// placed holds, for each group, the nodes of its placed pods.
	placed [][]int
	seen   map[string]bool
	work   int
}

// search reports Yes if every course of the scheduler places all the pods, and No if none does.
// leftOver is how one course is already known to end.
func (t *attempt) search(leftOver bool) Verdict {
	e := explorer{attempt: t, leftOver: leftOver, placed: make([][]int, len(t.groups)), seen: map[string]bool{}}
	switch {
	case len(t.moved) > searchPods || !e.alwaysEndsAlike():
		return Unsure
	case leftOver:
		return No
	}
	return Yes
}

// alwaysEndsAlike also reports false when the work runs out.
func (e *explorer) alwaysEndsAlike() bool {
	state := e.state()
	if e.seen[state] {
		return true
	}
	e.seen[state] = true

	moved, waiting := false, false
	for i, g := range e.groups {
		if len(e.placed[i]) == len(g.pods) {
			continue
		}
		waiting = waiting || !g.competitor
		nodes := e.feasible(g, nil)
		if e.work += len(g.feasibleNodes) + 1; e.work > searchWork || (len(nodes) == 0 && e.couldPreempt(g)) {
			return false
		}
		for _, n := range nodes {
			moved = true
			e.put(g, n, 1)
			e.placed[i] = append(e.placed[i], n)
			alike := e.alwaysEndsAlike()
			e.placed[i] = e.placed[i][:len(e.placed[i])-1]
			e.put(g, n, -1)
			if !alike {
				return false
			}
		}
	}
	return moved || waiting == e.leftOver
}

// state is the same for courses that have put the same kinds of pod on the same nodes.
func (e *explorer) state() string {
	var key []byte
	var sorted [searchPods]int
	for _, placed := range e.placed {
		nodes := sorted[:copy(sorted[:], placed)]
		slices.Sort(nodes)
		for _, n := range nodes {
			key = binary.AppendUvarint(key, uint64(n)+1)
		}
		key = append(key, 0)
	}
	return string(key)
}
