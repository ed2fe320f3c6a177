package platform

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/placement"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

// defaultClass is the ComputeClass of the pods that select none.
const defaultClass = "default"

// Admits reports whether a pod can run in the pool as it is, going by labels, taints and devices. Room, volumes and
// other pods are not counted; package placement does that for nodes that exist.
func (p *Pool) Admits(namespace string, spec *corev1.PodSpec) bool {
	return len(p.Untolerated(namespace, spec)) == 0 && p.Suits(namespace, spec)
}

// Suits is Admits for a pod that is given the tolerations that it lacks.
func (p *Pool) Suits(namespace string, spec *corev1.PodSpec) bool {
	return p.MissingDevice(spec) == "" && p.Selects(namespace, spec)
}

// Selects reports whether the pool has, or can make, a node that the pod's nodeSelector and node affinity match.
func (p *Pool) Selects(namespace string, spec *corev1.PodSpec) bool {
	if !p.servesClass(p.model.ClassOf(namespace, spec)) {
		return false
	}
	if _, possible := p.LabelsFor(spec); possible {
		return true
	}
	selection := &corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity}
	matches := func(node *snapshot.Node) bool { return placement.Admits(&snapshot.Node{Meta: node.Meta}, selection) }
	return slices.ContainsFunc(p.nodesToTry(spec), matches)
}

func (p *Pool) servesClass(class string) bool {
	if p.Source == FromComputeClass {
		return p.Name == cmp.Or(class, defaultClass)
	}
	return p.Source != Assumed || p.model.classes[class] == nil
}

// ClassOf names the ComputeClass that a pod selects, by itself or through its namespace. It is empty if there is none.
func (m *Model) ClassOf(namespace string, spec *corev1.PodSpec) string {
	if selected := requiredValues(spec, provider.ComputeClassLabel); len(selected) > 0 {
		return selected[0]
	}
	const byDefault = "cloud.google.com/default-compute-class"
	if object := m.index.Namespace(namespace); object != nil {
		return cmp.Or(object.Labels[byDefault], object.Labels[byDefault+"-non-daemonset"])
	}
	return ""
}

// ClassFor is the ComputeClass that a pod's nodes come from. It is nil if the input has no such class.
func (m *Model) ClassFor(namespace string, spec *corev1.PodSpec) *snapshot.Custom {
	return m.classes[cmp.Or(m.ClassOf(namespace, spec), defaultClass)]
}

// Untolerated lists the pool's taints that keep the pod away.
func (p *Pool) Untolerated(namespace string, spec *corev1.PodSpec) []corev1.Taint {
	if len(p.Taints) == 0 {
		return nil
	}
	tolerant := &corev1.PodSpec{Tolerations: slices.Concat(spec.Tolerations, p.model.addedTolerations(namespace, spec))}
	return lists.Where(p.Taints, func(taint corev1.Taint) bool {
		return !placement.Admits(&snapshot.Node{Taints: []corev1.Taint{taint}}, tolerant)
	})
}

// Devices lists the extended resources that a pod requests, such as nvidia.com/gpu.
func Devices(spec *corev1.PodSpec) (devices []corev1.ResourceName) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			for _, amounts := range []corev1.ResourceList{containers[i].Resources.Requests, containers[i].Resources.Limits} {
				for name, amount := range amounts {
					if strings.Contains(string(name), "/") && !amount.IsZero() {
						devices = append(devices, name)
					}
				}
			}
		}
	}
	slices.Sort(devices)
	return slices.Compact(devices)
}

// MissingDevice names a device that the pod requests, and that the pool's nodes are known not to have.
func (p *Pool) MissingDevice(spec *corev1.PodSpec) corev1.ResourceName {
	for _, device := range Devices(spec) {
		if !p.mayHave(device) {
			return device
		}
	}
	return ""
}

func (p *Pool) mayHave(device corev1.ResourceName) bool {
	if p.Source == FromNodes || p.Source == FromFlag {
		mayHave := func(node *snapshot.Node) bool {
			amount := node.Allocatable[device]
			return len(node.Allocatable) == 0 || !amount.IsZero()
		}
		return slices.ContainsFunc(p.Nodes, mayHave) || slices.ContainsFunc(p.planned, mayHave)
	}
	return device != nvidiaGPU || !slices.ContainsFunc(p.ec2Names(), func(names []string) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, hasGPUOnEC2)
	})
}

func requiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		return required.NodeSelectorTerms
	}
	return nil
}

// alternatives lists the sets of requirements, of which a new node must meet one.
func alternatives(spec *corev1.PodSpec) (all [][]corev1.NodeSelectorRequirement) {
	var selector []corev1.NodeSelectorRequirement
	for key, value := range spec.NodeSelector {
		selector = append(selector, oneOf(key, value))
	}
	slices.SortFunc(selector, func(a, b corev1.NodeSelectorRequirement) int { return cmp.Compare(a.Key, b.Key) })
	terms := requiredTerms(spec)
	if len(terms) == 0 {
		return append(all, selector)
	}
	for _, term := range terms {
		namesNode := slices.ContainsFunc(term.MatchFields, func(r corev1.NodeSelectorRequirement) bool {
			return r.Operator == corev1.NodeSelectorOpIn
		})
		matchesNothing := len(term.MatchExpressions)+len(term.MatchFields) == 0
		if !namesNode && !matchesNothing {
			all = append(all, slices.Concat(selector, term.MatchExpressions))
		}
	}
	return all
}

// requiredValues gives the values of a node label that the pod insists on, or none if any will do.
func requiredValues(spec *corev1.PodSpec, key string) (values []string) {
	if len(spec.NodeSelector) == 0 && requiredTerms(spec) == nil {
		return nil
	}
	for _, requirements := range alternatives(spec) {
		listed := shortestList(requirements, key)
		if len(listed) == 0 {
			return nil
		}
		values = appendNew(values, listed...)
	}
	return values
}

func oneOf(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}
