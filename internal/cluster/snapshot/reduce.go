package snapshot

import (
	"crypto/sha256"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Reducer cuts API objects down to their allow-listed fields. Replicas share
// one copy of their spec, labels and owner, which is what keeps a large cluster
// small. The zero value is ready, and safe for concurrent use.
type Reducer struct {
	specs      weakPool[string, Spec]
	templates  weakPool[[sha256.Size]byte, Spec]
	owners     weakPool[Ref, Ref]
	labels     sharedValues[map[string]string]
	containers sharedValues[[]corev1.Container]
	sizes      sharedValues[corev1.ResourceList]
}

// Reduce reports false for a kind that a snapshot does not hold.
func (r *Reducer) Reduce(object runtime.Object) (Change, bool) {
	switch o := object.(type) {
	case *corev1.Pod:
		return Change{Pod: r.pod(o)}, true
	case *corev1.Node:
		return Change{Node: r.node(o)}, true
	case *corev1.Namespace:
		return Change{Namespace: &Namespace{r.Meta(o)}}, true
	case *corev1.Service:
		return Change{Service: r.service(o)}, true
	case *discoveryv1.EndpointSlice:
		return Change{Slice: r.slice(o)}, true
	case *policyv1.PodDisruptionBudget:
		return Change{PDB: r.budget(o)}, true
	case *appsv1.Deployment:
		return Change{Workload: r.deployment(o, r.Template)}, true
	case *appsv1.ReplicaSet:
		return Change{Workload: r.replicaSet(o, r.Template)}, true
	case *appsv1.StatefulSet:
		return Change{Workload: r.statefulSet(o)}, true
	case *appsv1.DaemonSet:
		return Change{Workload: r.daemonSet(o)}, true
	case *corev1.ReplicationController:
		return Change{Workload: r.replicationController(o)}, true
	case *batchv1.Job:
		return Change{Workload: r.job(o)}, true
	case *batchv1.CronJob:
		return Change{Workload: r.cronJob(o)}, true
	case *corev1.PersistentVolumeClaim:
		return Change{PVC: r.claim(o)}, true
	case *corev1.PersistentVolume:
		return Change{Volume: r.volume(o)}, true
	case *admissionv1.ValidatingWebhookConfiguration:
		return Change{Webhooks: r.validatingWebhooks(o)}, true
	case *admissionv1.MutatingWebhookConfiguration:
		return Change{Webhooks: r.mutatingWebhooks(o)}, true
	case *autoscalingv2.HorizontalPodAutoscaler:
		return Change{HPA: r.scaler(o)}, true
	}
	return Change{}, false
}

// Meta reduces an object's metadata.
func (r *Reducer) Meta(o metav1.Object) Meta {
	meta := Meta{
		UID:         o.GetUID(),
		Namespace:   intern(o.GetNamespace()),
		Name:        o.GetName(),
		Labels:      r.sharedMap(o.GetLabels()),
		Annotations: r.sharedMap(allowedAnnotations(o.GetAnnotations())),
		Created:     StampOf(o.GetCreationTimestamp().Time),
		Deleting:    o.GetDeletionTimestamp() != nil,
	}
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		ref := Ref{Kind: owner.Kind, Name: owner.Name, UID: owner.UID}
		meta.Owner = r.owners.share(ref, func() *Ref { return new(ref) })
	}
	return meta
}

// ManifestUID stands in for the UID of an object that no cluster has seen.
func ManifestUID(kind, namespace, name string) types.UID {
	return types.UID(kind + "/" + namespace + "/" + name)
}
