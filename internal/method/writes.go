package method

import (
	"cmp"

	"github.com/spotchaos/spotchaos/scenarios"
)

// Writes are the writes that a step may make. The RBAC check and the dry run both go by them.
type Writes struct {
	Cordon, Evict bool
	// deletes includes the DisruptionTarget condition that comes before a delete.
	Delete, Deadline bool
}

func WritesOf(take *scenarios.Take) Writes {
	switch cmp.Or(take.Method, scenarios.Drain) {
	case scenarios.Drain:
		return Writes{Cordon: true, Evict: !take.DisableEviction, Delete: take.DisableEviction}
	case scenarios.EKS, scenarios.AKS:
		return Writes{Cordon: true, Evict: !take.NoDrain, Delete: true}
	case scenarios.GKE:
		return Writes{Cordon: true, Delete: true, Deadline: true}
	case scenarios.Abrupt:
		return Writes{Cordon: true, Delete: true}
	}
	return Writes{}
}
