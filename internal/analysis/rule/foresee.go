package rule

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
)

// Loss is what a run is about to take.
type Loss struct {
	Index *snapshot.Index
	Nodes []*snapshot.Node
	// Victims may be fewer than the nodes' pods.
	Victims []*snapshot.Pod
	// Method is drain, abrupt, gke, eks, aks or exec.
	Method string
}

// Warning is something that a loss will probably bring about.
type Warning struct {
	result.Finding
	// Harm marks what an unattended run must not cause.
	Harm bool
}

// Foresee says what the loss will do, gravest first. It looks for every victim's
// next node, and so costs victims times nodes. To sift many nodes, use Harms.
func Foresee(loss Loss) []Warning { return newForecast(loss, false).warnings() }

// Harms is the part of Foresee that is marked Harm. The first call for an
// index reads the whole cluster; later ones cost as much as their victims.
func Harms(loss Loss) []Warning {
	return lists.Where(newForecast(loss, true).warnings(), func(w Warning) bool { return w.Harm })
}

func (f *forecast) warnings() (warnings []Warning) {
	for _, each := range byHarm(gather(f, func(r *Rule) func(*forecast) []finding { return r.foresee })) {
		warnings = append(warnings, Warning{each.public(), each.harm})
	}
	return warnings
}

// forecast is a Loss, by workload.
type forecast struct {
	Loss
	cluster   *atlas
	exposures []*exposure
	taken     map[types.UID]bool
	placed    func() placements
}

// exposure is one workload's part in a loss.
type exposure struct {
	*app
	*forecast
	victims []*snapshot.Pod
	// ready counts its ready pods, and left those of them that are not victims.
	ready, left int
}

func newForecast(loss Loss, harmOnly bool) *forecast {
	f := &forecast{Loss: loss, cluster: atlasOf(loss.Index), taken: map[types.UID]bool{}}
	f.placed = sync.OnceValue(func() placements { return f.placeVictims(harmOnly) })
	byOwner := map[types.UID]*exposure{}
	for _, pod := range slices.SortedFunc(slices.Values(loss.Victims), snapshot.ByName) {
		if !pod.Active() || pod.NodeAgent() || pod.Spec.Placeholder() {
			continue
		}
		f.taken[pod.UID] = true
		owner := loss.Index.OwnerOf(pod).UID
		if byOwner[owner] == nil {
			byOwner[owner] = &exposure{app: f.cluster.appOf(pod), forecast: f}
			f.exposures = append(f.exposures, byOwner[owner])
		}
		byOwner[owner].victims = append(byOwner[owner].victims, pod)
	}
	for _, e := range f.exposures {
		serving := e.serving()
		e.ready, e.left = len(serving), len(serving)-len(lists.Where(serving, f.takes))
	}
	return f
}

func (f *forecast) takes(pod *snapshot.Pod) bool { return f.taken[pod.UID] }

func eachExposure(question func(*exposure) *finding) func(*forecast) []finding {
	return func(f *forecast) []finding {
		return ask(f.exposures, func(e *exposure) *finding {
			answer := question(e)
			if answer != nil {
				answer.pods = len(e.victims)
			}
			return answer
		})
	}
}

// floor is how many ready pods a budget keeps whatever happens. Only a drain waits for it without end.
func (e *exposure) floor() (kept int) {
	if e.Method != methodDrain {
		return 0
	}
	for _, budget := range e.budgets {
		expected, ready := e.atlas.coverage(budget)
		others := ready - e.ready
		kept = max(kept, budget.Required(expected)-others)
	}
	return kept
}

// goesDark reports whether the workload will be without a ready pod.
func (e *exposure) goesDark() bool {
	return e.replicated() && e.ready > 0 && e.left == 0 && e.floor() == 0
}
