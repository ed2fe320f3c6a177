package rule

import (
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
)

var _ = register(&Rule{
	Name: "database-primary", Severity: result.Error, Topic: Move, rank: 110,
	Doc: "The primary of a database must not run on spot nodes, because every preemption stops its writes. " +
		"The same is true of any member that can be promoted. " +
		"Replicas that are a separate workload and are never promoted may move: give them the role `replica`. " +
		"A workload that only looks like a replica, by its name or labels, gets the status unknown.",
	check: func(c *candidate) *finding {
		place, _ := c.localData()
		isDatabase := c.store != nil && c.store.nature == hasPrimary && !c.role.expendable()
		switch {
		case place != "", !isDatabase && c.role != rolePrimary:
			return nil
		case c.role == "" && c.looksLikeReplica():
			return found("%s looks like a %s replica, but nothing shows that it is never promoted.", c.name, c.store.name).
				at(result.Warning).makes(Unknown).fixedBy(advise("If it is never promoted, %s.", stateRole(roleReplica)))
		}
		what := "is a database primary"
		if c.replicas > 1 {
			what = "is a database of which any member may be the primary"
		}
		return found("%s %s, and a preemption stops its writes.", c.name, what).makes(Unsuitable).
			fixedBy(advise("%s. Replicas that are never promoted can move as a workload of their own: %s.",
				c.keepOffSpot(), stateRole(roleReplica)).with(c.offSpot()))
	},
})

func (a *app) looksLikeReplica() bool {
	words := []string{"replica", "read", "secondary", "slave", "standby"}
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.HasSuffix(a.name, "-"+word) || a.labels["role"] == word ||
			a.labels["app.kubernetes.io/component"] == word
	})
}
