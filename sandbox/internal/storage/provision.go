package storage

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
)

// provision serves every provisioner, so that a real cluster's StorageClasses work unchanged.
func (d *driver) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	// The volume controller sets this once the claim's turn has come.
	if claim.Annotations[volume.AnnStorageProvisioner] == "" || claim.Spec.VolumeName != "" ||
		claim.DeletionTimestamp != nil {
		return nil
	}
	class, err := d.classes.Get(volume.GetPersistentVolumeClaimClass(claim))
	if err != nil {
		return err
	}
	affinity, err := d.zoneAffinity(claim)
	if err != nil {
		return err
	}
	pv := volumeFor(claim, class)
	pv.Spec.NodeAffinity = affinity
	if _, err := d.client.CoreV1().PersistentVolumes().Create(ctx, pv,
		metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: driverName},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy,
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: name},
			},
		},
	}
}

// zoneAffinity ties a disk to the zone of the node that the scheduler chose. A shared file system has no zone.
func (d *driver) zoneAffinity(claim *corev1.PersistentVolumeClaim) (*corev1.VolumeNodeAffinity, error) {
	selected := claim.Annotations[volume.AnnSelectedNode]
	if selected == "" || slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		return nil, nil
	}
	node, err := d.nodes.Get(selected)
	if err != nil {
		return nil, err
	}
	zone, ok := node.Labels[corev1.LabelTopologyZone]
	if !ok {
		return nil, nil
	}
	inZone := corev1.NodeSelectorRequirement{
		Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone},
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
	}}, nil
}

// reclaim deletes a volume of ours whose claim is gone.
func (d *driver) reclaim(ctx context.Context, pv *corev1.PersistentVolume) error {
	if pv.Annotations[volume.AnnDynamicallyProvisioned] != driverName || pv.DeletionTimestamp != nil ||
		pv.Status.Phase != corev1.VolumeReleased ||
		pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return nil
	}
	return d.client.CoreV1().PersistentVolumes().Delete(ctx, pv.Name, *metav1.NewPreconditionDeleteOptions(string(pv.UID)))
}
