package snapshot

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// PVC is a PersistentVolumeClaim.
type PVC struct {
	Meta
	AccessModes  []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
	StorageClass string                              `json:"storageClass,omitempty"`
	Volume       string                              `json:"volume,omitempty"`
}

// SingleNode reports whether only one node at a time can hold the volume.
func (c *PVC) SingleNode() bool {
	return !slices.Contains(c.AccessModes, corev1.ReadWriteMany) && !slices.Contains(c.AccessModes, corev1.ReadOnlyMany)
}

// Volume is a PersistentVolume, and the nodes that can reach it.
type Volume struct {
	Meta
	NodeAffinity *corev1.NodeSelector `json:"nodeAffinity,omitempty"`
}

// Allowed lists the values that the volume's affinity allows for the node labels that end so.
func (v *Volume) Allowed(keyEnd string) (values []string) {
	if v.NodeAffinity == nil {
		return nil
	}
	for _, term := range v.NodeAffinity.NodeSelectorTerms {
		for _, e := range term.MatchExpressions {
			if strings.HasSuffix(e.Key, keyEnd) && e.Operator == corev1.NodeSelectorOpIn {
				values = append(values, e.Values...)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// LabelledZones reads the zone label of a volume from before CSI, which joins several with "__".
func (v *Volume) LabelledZones() []string {
	if zones := (&Node{Meta: v.Meta}).Zone(); zones != "" {
		return strings.Split(zones, "__")
	}
	return nil
}

// Zones is empty for a volume that is tied to none. Each storage driver has a zone label of its own, such as
// topology.gke.io/zone.
func (v *Volume) Zones() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(v.Allowed("/zone"), v.LabelledZones()...))))
}

func (r *Reducer) claim(o *corev1.PersistentVolumeClaim) *PVC {
	return &PVC{
		Meta: r.Meta(o), AccessModes: o.Spec.AccessModes, StorageClass: ptr.Deref(o.Spec.StorageClassName, ""),
		Volume: o.Spec.VolumeName,
	}
}

func (r *Reducer) volume(o *corev1.PersistentVolume) *Volume {
	volume := &Volume{Meta: r.Meta(o)}
	if o.Spec.NodeAffinity != nil {
		volume.NodeAffinity = o.Spec.NodeAffinity.Required
	}
	return volume
}
