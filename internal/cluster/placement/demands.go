package placement

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// demands is what a shape asks of nodes, whatever else is on them.
type demands struct {
	// barred holds, for each node, the first such demand that it fails.
	barred  []Kind
	volumes []boundVolume
	// doubt names something that decides the pod's place and is not in a snapshot.
	doubt string
	// foreign is set if the scheduler's rules may not apply at all.
	foreign bool
}

type boundVolume struct {
	volume   *snapshot.Volume
	claim    string
	selector *corev1.NodeSelector
	affinity *nodeaffinity.LazyErrorNodeSelector
	// zones comes from the labels of a volume that is older than node affinity.
	zones []string
}

// knownSchedulers filter nodes by upstream's rules, however they score them.
var knownSchedulers = []string{
	"", corev1.DefaultSchedulerName, "gke.io/default-scheduler", "gke.io/optimize-utilization-scheduler",
}

func (m *Model) demandsOf(s *shape) *demands {
	d := &demands{barred: make([]Kind, len(m.nodes))}
	for _, volume := range s.spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			m.bind(d, s.namespace, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	switch refusal := m.refusalOf(s); {
	case refusal != "":
		d.doubt = refusal
	case !slices.Contains(knownSchedulers, s.spec.SchedulerName):
		d.doubt, d.foreign = fmt.Sprintf("the scheduler %q places it, and its rules are not known",
			s.spec.SchedulerName), true
	case m.holdsUnlisted(s):
		d.doubt, d.foreign = "it has a device that its node does not list, and which is not counted", true
	case len(s.spec.ResourceClaims) > 0:
		d.doubt = "it claims devices, which are not counted"
	case len(s.spec.SchedulingGates) > 0:
		d.doubt = fmt.Sprintf("it waits for the scheduling gate %q", s.spec.SchedulingGates[0].Name)
	case s.shrunk():
		d.doubt = "it requests less than its owner's template, and its replacement may get the template's larger requests"
	}

	wanted := s.nodeAffinity()
	for n, node := range m.nodes {
		if selected, _ := wanted.Match(m.selectable[n]); !selected || (s.pinned != "" && s.pinned != node.Name) {
			d.barred[n] = Selector
		} else if _, tainted := s.untolerated(node.Taints); tainted {
			d.barred[n] = Taint
		} else if m.outOfReach(d.volumes, n) != nil {
			d.barred[n] = Volume
		}
	}
	return d
}

// holdsUnlisted reports whether a pod runs with a resource that its node does not list. From Kubernetes 1.36, a
// DeviceClass can serve one.
func (m *Model) holdsUnlisted(s *shape) bool {
	for name := range s.holds {
		if strings.Contains(string(name), "/") && slices.ContainsFunc(s.residents, func(r resident) bool {
			return amount(name, m.nodes[r.node].Allocatable[name]) == 0
		}) {
			return true
		}
	}
	return false
}

// shrunk reports whether a new pod may ask for more than the running ones, as after a resize in place.
func (s *shape) shrunk() bool {
	if s.template == nil || s.template == s.spec {
		return false
	}
	for name, asked := range amountsOf(&s.template.PodSpec) {
		if asked > s.needs[name] {
			return true
		}
	}
	return false
}

func (m *Model) bind(d *demands, namespace, name string) {
	claim := m.index.PVC(namespace, name)
	if claim != nil && claim.Volume == "" {
		// The volume will be made wherever the pod first runs, and hold it to that zone afterwards.
		if claim.SingleNode() && len(m.topology(corev1.LabelTopologyZone).names) > 1 {
			d.doubt = fmt.Sprintf("its PVC %s has no volume yet, and that volume's zone will limit where the pod can move", name)
		}
		return
	}
	if claim == nil || m.index.Volume(claim.Volume) == nil {
		d.doubt = fmt.Sprintf("the volume of its PVC %s could not be read, and may be tied to a zone", name)
		return
	}
	volume, bound := m.index.Volume(claim.Volume), boundVolume{claim: name}
	bound.volume = volume
	if volume.NodeAffinity != nil {
		bound.selector, bound.affinity = volume.NodeAffinity, nodeaffinity.NewLazyErrorNodeSelector(volume.NodeAffinity)
	}
	bound.zones = volume.LabelledZones()
	d.volumes = append(d.volumes, bound)
}

// outOfReach finds a volume that the node cannot attach.
func (m *Model) outOfReach(volumes []boundVolume, n int) *boundVolume {
	for i, volume := range volumes {
		if zone := m.nodes[n].Zone(); zone != "" && volume.zones != nil && !slices.Contains(volume.zones, zone) {
			return &volumes[i]
		}
		if volume.affinity != nil {
			if reached, _ := volume.affinity.Match(m.selectable[n]); !reached {
				return &volumes[i]
			}
		}
	}
	return nil
}

func (s *shape) nodeAffinity() nodeaffinity.RequiredNodeAffinity {
	return nodeaffinity.NewRequiredNodeAffinity(s.spec.NodeSelector, s.spec.Affinity)
}

func (s *shape) untolerated(taints []corev1.Taint) (corev1.Taint, bool) {
	return untolerated(s.spec.Tolerations, taints)
}

func untolerated(tolerations []corev1.Toleration, taints []corev1.Taint) (corev1.Taint, bool) {
	if len(taints) == 0 {
		return corev1.Taint{}, false
	}
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	return schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations, hard, true)
}

// Admits reports whether a node's labels and taints let a pod with this spec run there.
func Admits(node *snapshot.Node, spec *corev1.PodSpec) bool {
	selectable := &corev1.Node{}
	selectable.Name, selectable.Labels = node.Name, node.Labels
	selected, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(selectable)
	_, tainted := untolerated(spec.Tolerations, node.Taints)
	return selected && !tainted
}
