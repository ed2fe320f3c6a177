package snapshot

import (
	"iter"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Index answers the common questions about a cluster that no longer changes.
// All lists are in name order.
type Index struct {
	*Cluster
	nodes      map[string]*Node
	podsOn     map[string][]*Pod
	podsOf     map[types.UID][]*Pod
	podsIn     map[string][]*Pod
	children   map[types.UID][]*Workload
	services   selectors[*Service]
	budgets    selectors[*PDB]
	derived    sync.Map
	namespaces map[string]*Namespace
	claims     map[types.NamespacedName]*PVC
	volumes    map[string]*Volume
}

// NewIndex indexes c, which must not change afterwards.
func NewIndex(c *Cluster) *Index {
	x := &Index{
		Cluster: c, nodes: map[string]*Node{}, namespaces: map[string]*Namespace{},
		claims: map[types.NamespacedName]*PVC{}, volumes: map[string]*Volume{},
		children: map[types.UID][]*Workload{},
	}
	var filing sync.WaitGroup
	defer filing.Wait()
	filing.Go(func() { x.services = newSelectors(c.Services, (*Service).selector) })
	filing.Go(func() { x.budgets = newSelectors(c.PDBs, (*PDB).Selector) })
	for _, node := range c.Nodes {
		x.nodes[node.Name] = node
	}
	for _, namespace := range c.Namespaces {
		x.namespaces[namespace.Name] = namespace
	}
	for _, claim := range c.PVCs {
		x.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for _, volume := range c.Volumes {
		x.volumes[volume.Name] = volume
	}
	x.indexPods()
	for _, workload := range c.Workloads.Sorted() {
		if workload.Owner != nil {
			x.children[workload.Owner.UID] = append(x.children[workload.Owner.UID], workload)
		}
	}
	return x
}

func (x *Index) indexPods() {
	x.podsOn, x.podsOf, x.podsIn = map[string][]*Pod{}, map[types.UID][]*Pod{}, map[string][]*Pod{}
	for _, pod := range x.Pods.Sorted() {
		owner := x.OwnerOf(pod).UID
		x.podsOn[pod.Node] = append(x.podsOn[pod.Node], pod)
		x.podsOf[owner] = append(x.podsOf[owner], pod)
		x.podsIn[pod.Namespace] = append(x.podsIn[pod.Namespace], pod)
	}
}

// Derived returns the index's one value of type T, which the first call builds.
func Derived[T any](x *Index, build func(*Index) T) T {
	once, _ := x.derived.LoadOrStore(reflect.TypeFor[T](), sync.OnceValue(func() T { return build(x) }))
	return once.(func() T)()
}

// KeepPodsOn forgets the pods of all other nodes, and what was derived, to free their room.
func (x *Index) KeepPodsOn(nodes []*Node) {
	kept := Set[*Pod]{}
	for _, node := range nodes {
		for _, pod := range x.podsOn[node.Name] {
			kept[pod.UID] = pod
		}
	}
	x.Pods = kept
	x.indexPods()
	x.derived.Clear()
}

// OwnerOf names the workload that keeps a pod's replica count: the owner of its
// ReplicaSet, else its own controller, else the pod itself.
func (c *Cluster) OwnerOf(pod *Pod) Ref {
	if pod.Owner == nil {
		return Ref{Kind: KindPod, Name: pod.Name, UID: pod.UID}
	}
	return c.Workloads[pod.Owner.UID].Above(*pod.Owner)
}

// OwnersOf yields the known workloads above a pod, from the nearest to the highest.
func (c *Cluster) OwnersOf(pod *Pod) iter.Seq[*Workload] {
	const mostOwners = 8 // owner references may form a cycle
	return func(yield func(*Workload) bool) {
		for ref, depth := pod.Owner, 0; ref != nil && depth < mostOwners; depth++ {
			owner := c.Workloads[ref.UID]
			if owner == nil || !yield(owner) {
				return
			}
			ref = owner.Owner
		}
	}
}

// Above names the workload that stands for the controller w, which may be nil, and which ref names.
func (w *Workload) Above(ref Ref) Ref {
	if w != nil && w.Owner != nil && (w.Kind == KindReplicaSet || w.Kind == KindReplicationController) {
		return *w.Owner
	}
	return ref
}

// RoleOf is what the owner of a pod states about it, on the workload or on the pod. The workload may be nil.
func (w *Workload) RoleOf(pod *Pod) string {
	if w != nil && w.Annotations[RoleAnnotation] != "" {
		return w.Annotations[RoleAnnotation]
	}
	return pod.Annotations[RoleAnnotation]
}

// Node finds a node by name, or returns nil.
func (x *Index) Node(name string) *Node { return x.nodes[name] }

// Namespace finds a namespace by name, or returns nil.
func (x *Index) Namespace(name string) *Namespace { return x.namespaces[name] }

// NamespaceLabels are what a namespace selector sees, even of a namespace that no manifest declares.
func (x *Index) NamespaceLabels(name string) labels.Set {
	set := labels.Set{corev1.LabelMetadataName: name}
	if namespace := x.namespaces[name]; namespace != nil {
		return labels.Merge(namespace.Labels, set)
	}
	return set
}

// PVC finds a claim by name, or returns nil.
func (x *Index) PVC(namespace, name string) *PVC {
	return x.claims[types.NamespacedName{Namespace: namespace, Name: name}]
}

// Volume finds a volume by name, or returns nil.
func (x *Index) Volume(name string) *Volume { return x.volumes[name] }

// VolumesOf yields the bound volumes of a pod, each under the name of its claim.
func (x *Index) VolumesOf(namespace string, spec *Spec) iter.Seq2[string, *Volume] {
	return func(yield func(string, *Volume) bool) {
		for _, v := range spec.Volumes {
			if v.PersistentVolumeClaim == nil {
				continue
			}
			claim := x.PVC(namespace, v.PersistentVolumeClaim.ClaimName)
			if claim != nil && x.Volume(claim.Volume) != nil && !yield(claim.Name, x.Volume(claim.Volume)) {
				return
			}
		}
	}
}

// PodsOn lists every pod bound to a node, finished ones too.
func (x *Index) PodsOn(node string) []*Pod { return x.podsOn[node] }

// PodsOf lists every pod whose OwnerOf has this UID.
func (x *Index) PodsOf(owner types.UID) []*Pod { return x.podsOf[owner] }

// PodsIn lists every pod of a namespace.
func (x *Index) PodsIn(namespace string) []*Pod { return x.podsIn[namespace] }

// Children lists the workloads that an object controls, such as a Deployment's ReplicaSets.
func (x *Index) Children(owner types.UID) []*Workload { return x.children[owner] }

// ServicesFor lists the Services that select pods with these labels.
func (x *Index) ServicesFor(namespace string, podLabels map[string]string) []*Service {
	return x.services.of(namespace, podLabels)
}

// PDBsFor lists the PDBs that cover pods with these labels.
func (x *Index) PDBsFor(namespace string, podLabels map[string]string) []*PDB {
	return x.budgets.of(namespace, podLabels)
}

// Wanted is the number of pods that an owner asks for. Where neither it nor its
// ReplicaSets are known, as with most operators, it is the number that it has.
func (x *Index) Wanted(owner types.UID) (wanted int) {
	if workload := x.Workloads[owner]; workload != nil {
		return workload.Wanted()
	}
	for _, child := range x.children[owner] {
		if child.Above(child.Ref()).UID == owner {
			wanted += child.Wanted()
		}
	}
	for _, pod := range x.podsOf[owner] {
		if pod.Active() && (pod.Owner == nil || pod.Owner.UID == owner) {
			wanted++
		}
	}
	return wanted
}
