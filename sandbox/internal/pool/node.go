package pool

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// computeClassAnnotation is where GKE notes which rule of a ComputeClass made a node.
const computeClassAnnotation = "ccc_priority_index"

type provider string

const (
	gce   provider = "gce"
	aws   provider = "aws"
	azure provider = "azure"
)

// newNode describes the pool's next machine, without ordering it.
func (p *pool) newNode(zone string) *corev1.Node {
	name, s := p.nextName(), p.spec
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: maps.Clone(s.annotations), Labels: map[string]string{
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: "amd64",
		}},
		Spec: corev1.NodeSpec{Taints: s.taints, ProviderID: s.provider.id(p.name, zone, name)},
		Status: corev1.NodeStatus{
			Capacity: s.capacity, Allocatable: s.capacity, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: p.version},
		},
	}
	maps.Copy(node.Labels, s.labels)
	maps.Copy(node.Labels, map[string]string{
		poolLabel: p.name, corev1.LabelHostname: name, corev1.LabelTopologyZone: zone,
	})
	if p.upgrade != nil {
		node.Status.NodeInfo.KubeletVersion = p.upgrade.version
	}
	if s.computeClassRule != unset {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, computeClassAnnotation, strconv.Itoa(s.computeClassRule))
	}
	return node
}

func (p *pool) nextName() string {
	if len(p.freedNames) > 0 {
		return p.freedNames[0]
	}
	for ; ; p.serial++ {
		name := fmt.Sprintf("%s-%d", p.name, p.serial+1)
		if _, err := p.nodes.Get(name); err != nil {
			return name
		}
	}
}

// claimName uses up what nextName returned.
func (p *pool) claimName(name string) {
	if len(p.freedNames) > 0 && p.freedNames[0] == name {
		p.freedNames = p.freedNames[1:]
	} else {
		p.serial++
	}
}

// zonesByNeed puts the zones with the fewest lasting machines first.
func (p *pool) zonesByNeed() []string {
	machines := map[string]int{}
	for _, i := range p.instances {
		if i.staying() && !p.outdated(i) {
			machines[i.template.Labels[corev1.LabelTopologyZone]]++
		}
	}
	return slices.SortedStableFunc(slices.Values(p.spec.zones), func(a, b string) int {
		return cmp.Compare(machines[a], machines[b])
	})
}

// id has the form that cluster-autoscaler's cloud providers parse.
func (p provider) id(pool, zone, node string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(node))
	switch p {
	case aws:
		return fmt.Sprintf("aws:///%s/i-%017x", zone, hash.Sum32())
	case azure:
		return fmt.Sprintf(
			"azure:///subscriptions/sandbox/resourceGroups/sandbox/providers/Microsoft.Compute/"+
				"virtualMachineScaleSets/%s/virtualMachines/%d", pool, hash.Sum32())
	default:
		return fmt.Sprintf("gce://sandbox/%s/%s", zone, node)
	}
}
