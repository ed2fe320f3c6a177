package check

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
)

// Split is check's plan, for the commands that size and test its pools. The zero value changes nothing.
type Split struct {
	// Stays holds the workloads for the on-demand pool, and Grows those whose fixes add a second replica.
	Stays, Grows sets.Set[types.UID]
}

// SplitOf checks a cluster.
func SplitOf(input *manifest.Set, cloud provider.Cloud) Split {
	split := Split{sets.New[types.UID](), sets.New[types.UID]()}
	for _, w := range Run([]*manifest.Set{input}, Options{Cloud: cloud, NoPatches: true}).Workloads {
		if w.Stays {
			split.Stays.Insert(w.UID)
		} else if w.AddedPods > 0 {
			split.Grows.Insert(w.UID)
		}
	}
	return split
}
