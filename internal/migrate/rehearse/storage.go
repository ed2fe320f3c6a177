package rehearse

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// storageClass is the sandbox's default.
const storageClass = "standard"

var diskSize = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}

// claimSpec stands for a claim, which may be unknown and so nil.
func claimSpec(claim *snapshot.PVC) corev1.PersistentVolumeClaimSpec {
	spec := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: diskSize}, StorageClassName: new(storageClass),
	}
	if claim != nil && !claim.SingleNode() {
		spec.AccessModes[0] = corev1.ReadWriteMany
	}
	return spec
}

// disks collects the claims of the copied workloads, and the volumes of those that are bound.
type disks struct {
	cluster *snapshot.Index
	driver  string
	// bound is by the key of each claim that has been made.
	bound   map[string]bool
	objects []runtime.Object
}

func newDisks(cluster *snapshot.Index, driver string) *disks {
	return &disks{cluster: cluster, driver: driver, bound: map[string]bool{}}
}

// provide makes a role's claims. It reports whether all are bound: only the scheduler can get a volume made for the
// others.
func (d *disks) provide(r *workload) (bound bool) {
	own := r.ownVolumes()
	bound = true
	for _, v := range r.Template.Spec.Volumes {
		switch {
		case slices.Contains(own, v.Name):
		case v.PersistentVolumeClaim != nil:
			name := v.PersistentVolumeClaim.ClaimName
			bound = d.add(r.Namespace, name, d.cluster.PVC(r.Namespace, name)) && bound
		case v.Ephemeral != nil:
			bound = false
		}
	}
	for i, volume := range own {
		for n := range r.replicas() {
			name := fmt.Sprintf("%s-%s-%d", volume, r.Name, n)
			original := d.cluster.PVC(r.Namespace, name)
			if pod := r.livePod(n); pod != nil {
				original = d.cluster.PVC(r.Namespace, claimName(pod.Spec.Volumes, volume))
			}
			if original == nil && i < len(r.ClaimTemplates) {
				original = r.ClaimTemplates[i]
			}
			bound = d.add(r.Namespace, name, original) && bound
		}
	}
	return bound
}

func (d *disks) add(namespace, name string, original *snapshot.PVC) (bound bool) {
	key := namespace + "/" + name
	if bound, made := d.bound[key]; made {
		return bound
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: claimSpec(original),
	}
	if original != nil {
		claim.Annotations = annotationsOf(original.Annotations)
		if volume := d.cluster.Volume(original.Volume); volume != nil {
			claim.Spec.VolumeName = fmt.Sprint("disk-", len(d.objects))
			d.objects = append(d.objects, d.volume(claim, volume))
		}
	}
	d.objects, d.bound[key] = append(d.objects, claim), claim.Spec.VolumeName != ""
	return d.bound[key]
}

func (d *disks) volume(claim *corev1.PersistentVolumeClaim, original *snapshot.Volume) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: diskSize, AccessModes: claim.Spec.AccessModes, StorageClassName: storageClass,
			ClaimRef: &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: d.driver, VolumeHandle: claim.Spec.VolumeName},
			},
		}}
	if original.NodeAffinity == nil {
		if zones := strings.Join(original.LabelledZones(), "__"); zones != "" {
			volume.Labels = map[string]string{corev1.LabelTopologyZone: zones}
		}
		return volume
	}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: original.NodeAffinity.DeepCopy()}
	for _, term := range volume.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for i, e := range term.MatchExpressions {
			if strings.HasSuffix(e.Key, "/zone") { // a driver's own zone label is not on the nodes that the sandbox adds
				term.MatchExpressions[i].Key = corev1.LabelTopologyZone
			}
		}
	}
	return volume
}
