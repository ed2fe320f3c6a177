package pick

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/scenarios"
)

// order sorts candidates by preference. Nodes with pods to disrupt always come first.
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
		// The tie-break depends only on the seed and the node's name, so it stays the same when other nodes come and go.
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
		if slices.Contains(q.Preferred, c.Name) && len(c.Victims) > 0 {
			r.impact = math.MaxInt
		}
		ranks[c.Node] = r
	}
	slices.SortFunc(candidates, func(x, y Candidate) int {
		a, b := ranks[x.Node], ranks[y.Node]
		return cmp.Or(cmp.Compare(b.impact, a.impact), a.since.Compare(b.since), cmp.Compare(a.tieBreak, b.tieBreak))
	})
}

// longestUntested is the oldest last drill among the node's workloads. It is zero if one was never drilled.
func (q Query) longestUntested(c Candidate) time.Time {
	oldest := q.Now
	for _, pod := range c.Victims {
		if tested := q.LastTested[pod.Namespace+"/"+q.Cluster.OwnerOf(pod).String()]; tested.Before(oldest) {
			oldest = tested
		}
	}
	return oldest
}
