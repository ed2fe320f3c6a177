package pick

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/scenarios"
)

// order sorts candidates by preference. Those with something at stake always come first.
func (q Query) order(candidates []Candidate) {
	type rank struct {
		impact   int
		since    time.Time
		tieBreak string
	}
	how := q.Pick
	if how == "" && q.Scheduled {
		how = scenarios.PickLeastTested
	}
	ranks := map[*snapshot.Node]rank{}
	for _, c := range candidates {
		// A node's lot depends on nothing but the seed and its name, so other nodes coming and going do not move it.
		tieBreak := sha256.Sum256(fmt.Appendf(nil, "%d/%s", q.RunSeed, c.Name))
		r := rank{impact: min(len(c.Victims), 1), tieBreak: string(tieBreak[:])}
		if slices.ContainsFunc(c.Victims, (*snapshot.Pod).Serving) {
			r.impact++
		}
		switch how {
		case scenarios.PickBusiest:
			r.impact += len(c.Victims)
		case scenarios.PickOldest:
			r.since = c.Created.Time()
		case scenarios.PickLeastTested:
			r.since = q.longestUntested(c)
		}
		ranks[c.Node] = r
	}
	slices.SortFunc(candidates, func(x, y Candidate) int {
		a, b := ranks[x.Node], ranks[y.Node]
		return cmp.Or(cmp.Compare(b.impact, a.impact), a.since.Compare(b.since), cmp.Compare(a.tieBreak, b.tieBreak))
	})
}

// longestUntested is when the most neglected of a node's workloads was last drilled. It is zero if one never was.
func (q Query) longestUntested(c Candidate) time.Time {
	oldest := q.Now
	for _, pod := range c.Victims {
		if tested := q.LastTested[pod.Namespace+"/"+q.Cluster.OwnerOf(pod).String()]; tested.Before(oldest) {
			oldest = tested
		}
	}
	return oldest
}
