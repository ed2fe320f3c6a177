package timeline

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// index relates every object that was ever seen, in the order of first sight,
// so that judging costs as much as the victims and not as the cluster.
type index struct {
	podsOf, childrenOf                                       map[types.UID]members
	podsOn, podsIn, nodesNamed, slicesOf, servicesIn, pdbsIn map[string]members
}

// members holds objects by their first versions, which take half the room of their UIDs.
type members []*snapshot.Meta

func newIndex() index {
	return index{
		podsOf: map[types.UID]members{}, childrenOf: map[types.UID]members{},
		podsOn: map[string]members{}, podsIn: map[string]members{},
		nodesNamed: map[string]members{}, slicesOf: map[string]members{},
		servicesIn: map[string]members{}, pdbsIn: map[string]members{},
	}
}

// note is called before the change joins its history.
func (x index) note(tl *Timeline, c snapshot.Change) {
	switch {
	case c.Pod != nil:
		pod, history := c.Pod, tl.Pods[c.Pod.UID]
		if history == nil {
			addTo(x.podsIn, pod.Namespace, &pod.Meta)
		}
		if pod.Node != "" && history.First(func(p *snapshot.Pod) bool { return p.Node != "" }) == Never {
			addTo(x.podsOn, pod.Node, &pod.Meta)
		}
		if pod.Owner != nil && history.First(ownedBy[*snapshot.Pod](pod.Owner.UID)) == Never {
			addTo(x.podsOf, pod.Owner.UID, &pod.Meta)
		}
	case c.Workload != nil:
		if w := c.Workload; w.Owner != nil && tl.Workloads[w.UID].First(ownedBy[*snapshot.Workload](w.Owner.UID)) == Never {
			addTo(x.childrenOf, w.Owner.UID, &w.Meta)
		}
	case c.Node != nil && tl.Nodes[c.Node.UID] == nil:
		addTo(x.nodesNamed, c.Node.Name, &c.Node.Meta)
	case c.Slice != nil && tl.Slices[c.Slice.UID] == nil:
		addTo(x.slicesOf, c.Slice.Namespace+"/"+c.Slice.Service, &c.Slice.Meta)
	case c.Service != nil && tl.Services[c.Service.UID] == nil:
		addTo(x.servicesIn, c.Service.Namespace, &c.Service.Meta)
	case c.PDB != nil && tl.PDBs[c.PDB.UID] == nil:
		addTo(x.pdbsIn, c.PDB.Namespace, &c.PDB.Meta)
	}
}

func addTo[K comparable](lists map[K]members, key K, object *snapshot.Meta) {
	lists[key] = append(lists[key], object)
}

func ownedBy[T snapshot.Object](owner types.UID) func(T) bool {
	return func(object T) bool { return object.Metadata().Owner != nil && object.Metadata().Owner.UID == owner }
}

func lookUp[T snapshot.Object](histories map[types.UID]History[T], objects members) []History[T] {
	found := make([]History[T], len(objects))
	for i, object := range objects {
		found[i] = histories[object.UID]
	}
	return found
}

// OwnerOf is snapshot's OwnerOf, for owners that have since been deleted too.
func (tl *Timeline) OwnerOf(pod *snapshot.Pod) snapshot.Ref {
	if pod.Owner == nil {
		return tl.Latest.OwnerOf(pod)
	}
	return tl.Workloads[pod.Owner.UID].Last().Above(*pod.Owner)
}

// ReplicaSetsOf lists the controllers that an owner stands for.
func (tl *Timeline) ReplicaSetsOf(owner types.UID) []History[*snapshot.Workload] {
	return slices.DeleteFunc(lookUp(tl.Workloads, tl.index.childrenOf[owner]), func(h History[*snapshot.Workload]) bool {
		return h.Last().Above(h.Last().Ref()).UID != owner
	})
}

// PodsOf lists every pod that an owner, as OwnerOf gives it, has ever had.
func (tl *Timeline) PodsOf(owner types.UID) []History[*snapshot.Pod] {
	pods := lookUp(tl.Pods, tl.index.podsOf[owner])
	if self := tl.Pods[owner]; self != nil && self[0].Object.Owner == nil {
		return []History[*snapshot.Pod]{self}
	}
	for _, set := range tl.ReplicaSetsOf(owner) {
		pods = append(pods, lookUp(tl.Pods, tl.index.podsOf[set.Last().UID])...)
	}
	return pods
}

// PodsOn lists every pod that was ever bound to a node of this name.
func (tl *Timeline) PodsOn(node string) []History[*snapshot.Pod] {
	return lookUp(tl.Pods, tl.index.podsOn[node])
}

// PodsIn lists every pod that a namespace has had.
func (tl *Timeline) PodsIn(namespace string) []History[*snapshot.Pod] {
	return lookUp(tl.Pods, tl.index.podsIn[namespace])
}

// NodesNamed lists the nodes that have borne a name, oldest first.
func (tl *Timeline) NodesNamed(name string) []History[*snapshot.Node] {
	return lookUp(tl.Nodes, tl.index.nodesNamed[name])
}

// NodeNamed returns the latest node to have taken a name by a moment, or else the first to take it.
func (tl *Timeline) NodeNamed(name string, at time.Duration) (found History[*snapshot.Node]) {
	for _, node := range tl.NodesNamed(name) {
		if found == nil || node.Created() <= at {
			found = node
		}
	}
	return found
}

// SlicesOf lists every EndpointSlice that a Service has had.
func (tl *Timeline) SlicesOf(service *snapshot.Service) []History[*snapshot.Slice] {
	return lookUp(tl.Slices, tl.index.slicesOf[service.Key()])
}

// ServicesIn lists every Service that a namespace has had.
func (tl *Timeline) ServicesIn(namespace string) []History[*snapshot.Service] {
	return lookUp(tl.Services, tl.index.servicesIn[namespace])
}

// PDBsIn lists every PDB that a namespace has had.
func (tl *Timeline) PDBsIn(namespace string) []History[*snapshot.PDB] {
	return lookUp(tl.PDBs, tl.index.pdbsIn[namespace])
}
