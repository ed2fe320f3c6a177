// Package capacity says whether everything would fit on the nodes that are left after a loss.
package capacity

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/placement"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/internal/migrate/nodepool"
	"github.com/spotchaos/spotchaos/internal/say"
	"github.com/spotchaos/spotchaos/scenarios"
)

// Question chooses the nodes to lose. By default it is each spot node in turn,
// and Zone or Pool with no Count or Percent means all that match.
type Question struct {
	scenarios.Targets
	// OnDemand lets nodes that are not spot be lost too.
	OnDemand bool
}

// Result is the answer, and its JSON.
type Result struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Fits is nil where it cannot be known.
	Fits *bool `json:"fits"`
	// Loss completes "after the loss of".
	Loss string `json:"loss"`
	// Unplaced lists the workloads that some loss leaves without room, and Uncertain those that it may.
	Unplaced  []Unplaced `json:"unplaced"`
	Uncertain []Unplaced `json:"uncertain"`
	// Preempted lists the workloads whose pods a replacement may preempt. The answer is then at best "not sure".
	Preempted []Preempted `json:"preempted"`
	// NothingTested says why there is no answer, if no pod had to be placed.
	NothingTested string `json:"nothingTested,omitempty"`
	// Losses lists what was tried, the worst first.
	Losses []Loss   `json:"losses"`
	Notes  []string `json:"notes"`

	verdict placement.Verdict
}

// Loss is one set of nodes that goes at once.
type Loss struct {
	Nodes []string `json:"nodes"`
	// Group is their zone or pool, where each is lost in turn.
	Group string `json:"group,omitempty"`
	Fits  *bool  `json:"fits"`
	// Moving is what needs a node, and Unplaced is the part that finds none.
	Moving   Load `json:"moving"`
	Unplaced Load `json:"unplaced"`

	verdict placement.Verdict
}

// Load is some pods and their requests.
type Load struct {
	Pods        int   `json:"pods"`
	CPUMillis   int64 `json:"cpuMillis"`
	MemoryBytes int64 `json:"memoryBytes"`
}

// Unplaced is a workload, at the loss that is worst for it.
type Unplaced struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Reason    string `json:"reason"`
	// Cause is the rule that stops it on the nodes that come nearest.
	Cause placement.Kind `json:"cause,omitempty"`
	Pods  int            `json:"pods"`
	After []string       `json:"after"`
	// Resource, Needs and Short are set where Cause is a shortage. They are for one pod.
	Resource string `json:"resource,omitempty"`
	Needs    string `json:"needs,omitempty"`
	Short    string `json:"short,omitempty"`

	verdict placement.Verdict
}

// Untested is the result for input that allows no answer. The reason is a clause.
func Untested(reason string) *Result {
	return &Result{
		APIVersion: result.APIVersion, Kind: "Capacity", NothingTested: reason, verdict: placement.Unsure,
		Unplaced: []Unplaced{}, Uncertain: []Unplaced{}, Preempted: []Preempted{}, Losses: []Loss{}, Notes: []string{},
	}
}

// Ask tries each loss that the question covers. If that tests nothing, the error is a errkind.ErrRefused.
func Ask(ctx context.Context, cluster *snapshot.Cluster, q Question) (*Result, error) {
	if len(cluster.Nodes) == 0 {
		return nil, errkind.BadInput("there are no nodes to lose; describe some, as in --node-pool %s", nodepool.Example)
	}
	if len(sizeless(cluster)) == len(cluster.Nodes) {
		return nil, errkind.Refused("nothing tested: no Node has status.allocatable, so their room is unknown; "+
			"add it, or describe the nodes as in --node-pool %s", nodepool.Example)
	}
	assumptions := placement.Assumptions(snapshot.NewIndex(cluster))
	cluster, err := placement.Populate(cluster)
	if err != nil {
		return nil, err
	}
	s := newSimulation(snapshot.NewIndex(cluster))
	chosen, err := choose(s.Index, q)
	if err != nil {
		return nil, err
	}
	res := &Result{
		APIVersion: result.APIVersion, Kind: "Capacity", Loss: chosen.what, Notes: append(s.notes(), assumptions...),
	}
	for i, nodes := range chosen.losses {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		loss := s.try(nodes)
		if chosen.groups != nil {
			loss.Group = chosen.groups[i]
		}
		res.Losses, res.verdict = append(res.Losses, loss), max(res.verdict, loss.verdict)
	}
	if !slices.ContainsFunc(res.Losses, func(loss Loss) bool { return loss.Moving.Pods > 0 }) {
		return nil, errkind.Refused("nothing tested: no pod would need a new node after the loss of %s. %s", chosen.what,
			placement.NotCounted(s.Index))
	}
	if chosen.partial {
		res.verdict = max(res.verdict, placement.Unsure)
		res.Notes = append(res.Notes,
			fmt.Sprintf("Only %d of the possible sets of nodes were tried, beginning with the busiest.", len(res.Losses)))
	}
	slices.SortStableFunc(res.Losses, func(a, b Loss) int {
		return cmp.Or(cmp.Compare(b.verdict, a.verdict), cmp.Compare(b.Unplaced.Pods, a.Unplaced.Pods),
			cmp.Compare(b.Moving.CPUMillis, a.Moving.CPUMillis))
	})
	res.Fits, res.Unplaced, res.Uncertain = fits(res.verdict), s.workloads(placement.No), s.workloads(placement.Unsure)
	res.Preempted = s.preemptedWorkloads()
	return res, nil
}

func fits(verdict placement.Verdict) *bool {
	if verdict == placement.Unsure {
		return nil
	}
	return new(verdict == placement.Yes)
}

func sizeless(cluster *snapshot.Cluster) []*snapshot.Node {
	return slices.DeleteFunc(cluster.Nodes.Sorted(), func(node *snapshot.Node) bool { return len(node.Allocatable) > 0 })
}

type workloadKey struct{ namespace, workload string }

func (s *simulation) keyOf(pod *snapshot.Pod) workloadKey {
	return workloadKey{pod.Namespace, s.OwnerOf(pod).String()}
}

// simulation tries losses on one cluster, and keeps the worst that each workload meets.
type simulation struct {
	*snapshot.Index
	model *placement.Model
	// promised pods come from manifests. Where they would run is unknown, so each loss must have room for all.
	promised              []*snapshot.Pod
	pending, placeholders int
	worst                 map[workloadKey]Unplaced
	preempted             map[workloadKey]Preempted
}

func newSimulation(x *snapshot.Index) *simulation {
	s := &simulation{
		Index: x, model: placement.New(x), worst: map[workloadKey]Unplaced{}, preempted: map[workloadKey]Preempted{},
	}
	for _, pod := range x.Pods.Sorted() {
		if !pod.Active() || pod.NodeAgent() {
			continue
		}
		placeholder, pending := x.Placeholder(pod.Spec.Spec), pod.Node == "" && pod.Phase == corev1.PodPending
		if placeholder {
			s.placeholders++
		} else if pending {
			s.pending++
		}
		if !pending && x.Node(pod.Node) == nil {
			s.promised = append(s.promised, pod)
		}
	}
	return s
}

func (s *simulation) notes() []string {
	notes := []string{"This assumes that no node is added. An autoscaler would add one later, if the cloud has capacity."}
	if len(s.promised) > 0 {
		notes = append(notes,
			"It is not known where the pods of the manifests would run, so all of them are placed on the remaining nodes.")
	}
	if s.pending > 0 {
		notes = append(notes,
			fmt.Sprintf("These were Pending before any loss, and are not counted: %s.", say.Count(s.pending, "pod")))
	}
	if s.placeholders > 0 {
		notes = append(notes,
			fmt.Sprintf("Found %s. Placeholders need no room, and their room is free for pods that can preempt them.",
				say.Count(s.placeholders, "placeholder pod")))
	}
	if nodes := names(sizeless(s.Cluster)); len(nodes) > 0 {
		notes = append(notes,
			fmt.Sprintf("These Nodes have no status.allocatable, so no pod is placed there: %s.", say.Some(nodes, 3)))
	}
	if kinds := placement.UnknownKinds(s.Index); len(kinds) > 0 {
		notes = append(notes, "These were not counted, although they may create pods: "+say.Some(kinds, 5)+".")
	}
	return notes
}

func (s *simulation) try(nodes []string) Loss {
	pods := slices.Clone(s.promised)
	for _, node := range nodes {
		for _, pod := range s.PodsOn(node) {
			if pod.Active() && !pod.NodeAgent() { // a pod with no owner too: somebody will want it back
				pods = append(pods, pod)
			}
		}
	}
	loss, met := Loss{Nodes: nodes}, map[workloadKey]Unplaced{}
	placements := s.place(nodes, pods)
	s.notePreempted(nodes, placements)
	for _, p := range placements {
		if s.Placeholder(p.Pod.Spec.Spec) {
			continue
		}
		s.count(&loss.Moving, p.Pod)
		if p.Verdict == placement.No {
			s.count(&loss.Unplaced, p.Pod)
		}
		if loss.verdict = max(loss.verdict, p.Verdict); p.Verdict == placement.Yes {
			continue
		}
		key := s.keyOf(p.Pod)
		u := met[key]
		if p.Verdict > u.verdict {
			u = unplaced(key, p, nodes)
		}
		if p.Verdict == u.verdict {
			u.Pods++
		}
		met[key] = u
	}
	for key, u := range met {
		if known := s.worst[key]; u.verdict > known.verdict || (u.verdict == known.verdict && u.Pods > known.Pods) {
			s.worst[key] = u
		}
	}
	loss.Fits = fits(loss.verdict)
	return loss
}

// place takes the nodes as gone. But their Node objects linger, for seconds or
// for good, and a pod that fits only once they are deleted is not sure to fit.
func (s *simulation) place(nodes []string, pods []*snapshot.Pod) []placement.Placement {
	placements := s.model.Place(placement.Loss{Gone: nodes, Pods: pods}).Placements
	if !slices.ContainsFunc(pods, func(pod *snapshot.Pod) bool { return len(pod.Spec.TopologySpreadConstraints) > 0 }) {
		return placements
	}
	for i, lingering := range s.model.Place(placement.Loss{Cordoned: nodes, Pods: pods}).Placements {
		if placements[i].Verdict == placement.Yes && lingering.Verdict != placement.Yes {
			lingering.Verdict, lingering.Doubt = placement.Unsure, "it can be scheduled for certain only after the lost "+
				"Node objects are deleted, or with nodeTaintsPolicy: Honor"
			placements[i] = lingering
		}
	}
	return placements
}

func (s *simulation) count(load *Load, pod *snapshot.Pod) {
	load.Pods++
	load.CPUMillis += s.model.Needs(pod, corev1.ResourceCPU)
	load.MemoryBytes += s.model.Needs(pod, corev1.ResourceMemory)
}

func unplaced(key workloadKey, p placement.Placement, after []string) Unplaced {
	u := Unplaced{Namespace: key.namespace, Workload: key.workload, Reason: p.Why(), After: after, verdict: p.Verdict}
	if len(p.Reasons) > 0 {
		u.Cause = p.Reasons[0].Kind
	}
	if u.Cause == placement.Resource {
		r := p.Reasons[0]
		name := corev1.ResourceName(r.Subject)
		u.Resource, u.Needs, u.Short = r.Subject, placement.Format(name, r.Needs), placement.Format(name, r.Short)
	}
	return u
}

func (s *simulation) workloads(verdict placement.Verdict) []Unplaced {
	list := []Unplaced{}
	for _, u := range s.worst {
		if u.verdict == verdict {
			list = append(list, u)
		}
	}
	slices.SortFunc(list, func(a, b Unplaced) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	return list
}
