// Package storage stands in for a cloud's disks and their CSI driver's controllers. The real
// attach/detach controller and scheduler do the rest.
package storage

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/record"
	storageutil "k8s.io/kubernetes/pkg/apis/storage/util"

	"github.com/spotchaos/spotchaos/sandbox/internal/events"
)

const driverName = "disk.sandbox.spotchaos.io"

type driver struct {
	client  kubernetes.Interface
	events  record.EventRecorder
	nodes   corelisters.NodeLister
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister
	// due is when each attach in progress will be over.
	due map[types.UID]time.Time
}

// Register creates the default StorageClass and hooks the driver to the factory's informers.
// It runs from the factory's start until ctx ends.
func Register(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) error {
	core, storage := factory.Core().V1(), factory.Storage().V1()
	d := &driver{
		client:  client,
		events:  events.NewRecorder(ctx, client, corev1.EventSource{Component: driverName}),
		nodes:   core.Nodes().Lister(),
		claims:  core.PersistentVolumeClaims().Lister(),
		volumes: core.PersistentVolumes().Lister(),
		classes: storage.StorageClasses().Lister(),
		due:     map[types.UID]time.Time{},
	}
	_, err := client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{
			Name: "standard", Annotations: map[string]string{storageutil.IsDefaultStorageClassAnnotation: "true"},
		},
		Provisioner:       driverName,
		ReclaimPolicy:     new(corev1.PersistentVolumeReclaimDelete),
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	return errors.Join(
		err,
		control(ctx, core.PersistentVolumeClaims().Informer(), d.provision),
		control(ctx, core.PersistentVolumes().Informer(), d.reclaim),
		control(ctx, storage.VolumeAttachments().Informer(), d.attach),
	)
}
