package replay

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

//go:embed pod.yaml
var podYAML []byte

var typical = func() *corev1.Pod {
	pod := &corev1.Pod{}
	return must(pod, yaml.Unmarshal(podYAML, pod))
}()

// managedFields stands for the field sets that the API server adds, which no client decodes further.
// Those of a pod like ours come to about 3 KB.
var managedFields = []metav1.ManagedFieldsEntry{{
	Manager: "kube-controller-manager", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1",
	FieldsType: "FieldsV1",
	FieldsV1:   metav1.NewFieldsV1(`{"f:` + strings.Repeat("x", 3000) + `":{}}`),
}}

var longAgo = metav1.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func metadata(kind, namespace, name string) metav1.ObjectMeta {
	sum := sha256.Sum256([]byte(kind + "/" + namespace + "/" + name))
	uid := fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(uid), CreationTimestamp: longAgo, ManagedFields: managedFields,
	}
}

func ownedBy(kind, namespace, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: kind, Name: name, UID: metadata(kind, namespace, name).UID, Controller: new(true)},
	}
}

func newNode(name string, zone int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metadata("Node", "", name)}
	node.Labels = map[string]string{
		corev1.LabelHostname: name, corev1.LabelTopologyZone: fmt.Sprintf("zone-%d", zone),
		corev1.LabelTopologyRegion: "region",
		corev1.LabelOSStable:       "linux", corev1.LabelArchStable: "amd64",
		corev1.LabelInstanceTypeStable: "n2-standard-16",
		"cloud.google.com/gke-spot":    "true", "cloud.google.com/gke-nodepool": "spot",
	}
	node.Spec.ProviderID = "gce://project/zone/" + name
	size := corev1.ResourceList{
		"cpu": resource.MustParse("16"), "memory": resource.MustParse("64Gi"), "pods": resource.MustParse("110"),
	}
	node.Status = corev1.NodeStatus{
		Capacity: size, Allocatable: size,
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v1.37.2", BootID: string(node.UID)},
	}
	for i := range 30 {
		node.Status.Images = append(node.Status.Images,
			corev1.ContainerImage{Names: []string{fmt.Sprintf("example.test/shop/image@sha256:%064d", i)}})
	}
	return node
}

// app is a Deployment or a DaemonSet.
type app struct{ namespace, name string }

func (a app) labels() map[string]string {
	return map[string]string{
		"app.kubernetes.io/name": a.name, "app.kubernetes.io/part-of": a.namespace, "app.kubernetes.io/managed-by": "Helm",
	}
}

func (a app) selector() *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: a.labels()} }

func (a app) template() corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: a.labels(), Annotations: typical.Annotations}, Spec: *typical.Spec.DeepCopy(),
	}
	template.Spec.Containers[0].Image = fmt.Sprintf("example.test/%s/%s:2.14.0", a.namespace, a.name)
	sizes := template.Spec.Containers[0].Resources
	sizes.Requests["cpu"] = *resource.NewMilliQuantity(int64(50+10*(crc32.ChecksumIEEE([]byte(a.name))%40)),
		resource.DecimalSI)
	return template
}

// asWritten is the template without what admission adds to a pod, so that the two have different specs.
func (a app) asWritten() corev1.PodTemplateSpec {
	template := a.template()
	spec := &template.Spec
	spec.Tolerations, spec.Priority, spec.Volumes = nil, nil, spec.Volumes[:1]
	spec.Containers[0].VolumeMounts, spec.Containers[1].VolumeMounts = spec.Containers[0].VolumeMounts[:1], nil
	return template
}

func (a app) replicaSet(revision int) string { return fmt.Sprintf("%s-6d4cf56db%d", a.name, revision) }

// pod has a token volume with a name of its own, as admission gives each.
func (a app) pod(ownerKind, owner, suffix, node string) *corev1.Pod {
	template := a.template()
	pod := &corev1.Pod{
		ObjectMeta: metadata("Pod", a.namespace, owner+"-"+suffix), Spec: template.Spec, Status: typical.Status,
	}
	pod.Labels, pod.Annotations, pod.OwnerReferences = template.Labels, template.Annotations, ownedBy(ownerKind,
		a.namespace, owner)
	token := "kube-api-access-" + string(pod.UID[:5])
	pod.Spec.NodeName, pod.Spec.Volumes[1].Name = node, token
	pod.Spec.Containers[0].VolumeMounts[1].Name, pod.Spec.Containers[1].VolumeMounts[0].Name = token, token
	return pod
}

// deployment is all but the pods and the slice: it has an old ReplicaSet too, a Service and a PDB.
func (a app) deployment() []Object {
	const n = int32(replicas)
	objects := []Object{
		&appsv1.Deployment{
			ObjectMeta: metadata("Deployment", a.namespace, a.name),
			Spec:       appsv1.DeploymentSpec{Replicas: new(n), Selector: a.selector(), Template: a.asWritten()},
			Status:     appsv1.DeploymentStatus{Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n},
		},
		&corev1.Service{
			ObjectMeta: metadata("Service", a.namespace, a.name),
			Spec: corev1.ServiceSpec{
				Selector: a.labels(), Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromString("http")}},
			},
		},
		&policyv1.PodDisruptionBudget{
			ObjectMeta: metadata("PodDisruptionBudget", a.namespace, a.name),
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: a.selector(), MaxUnavailable: new(intstr.FromInt32(1))},
			Status: policyv1.PodDisruptionBudgetStatus{
				DisruptionsAllowed: 1, CurrentHealthy: n, DesiredHealthy: n - 1, ExpectedPods: n,
			},
		},
	}
	for revision, count := range []int32{0, n} {
		set := &appsv1.ReplicaSet{
			ObjectMeta: metadata("ReplicaSet", a.namespace, a.replicaSet(revision)),
			Spec:       appsv1.ReplicaSetSpec{Replicas: &count, Selector: a.selector(), Template: a.asWritten()},
			Status:     appsv1.ReplicaSetStatus{Replicas: count, ReadyReplicas: count, AvailableReplicas: count},
		}
		set.OwnerReferences = ownedBy("Deployment", a.namespace, a.name)
		objects = append(objects, set)
	}
	return objects
}

func (a app) slice(pods []*corev1.Pod) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metadata("EndpointSlice", a.namespace, a.name), AddressType: discoveryv1.AddressTypeIPv4,
	}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: a.name}
	for _, pod := range pods {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{pod.Status.PodIP}, NodeName: &pod.Spec.NodeName,
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		})
	}
	return slice
}
