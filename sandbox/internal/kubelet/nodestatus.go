package kubelet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/apimachinery/lease"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/utils/clock"

	"github.com/spotchaos/spotchaos/sandbox/internal/behavior"
	"github.com/spotchaos/spotchaos/sandbox/internal/release"
)

const kubeletPort = 10250

func (m *machine) renewLease(ctx context.Context) {
	const leaseSeconds = 40
	ownByNode := func(l *coordinationv1.Lease) error {
		l.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: m.name, UID: m.uid}}
		return nil
	}
	lease.NewController(clock.RealClock{}, m.fleet.client, m.name, leaseSeconds, nil, m.fleet.heartbeat, m.name,
		corev1.NamespaceNodeLease, ownByNode).Run(ctx)
}

func (m *machine) reportNode(ctx context.Context) error {
	m.mu.Lock()
	current := m.node
	node := current.DeepCopy()
	if node.Status.NodeInfo.BootID != m.bootID {
		m.register(node)
	}
	node.Status.VolumesInUse = slices.Sorted(maps.Keys(m.mounts))
	for _, condition := range nodeConditions(m.shuttingDown) {
		setNodeCondition(&node.Status, condition, m.stamp(time.Now()))
	}
	m.mu.Unlock()

	if equality.Semantic.DeepEqual(current, node) {
		return nil
	}
	node, err := m.fleet.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setNodeLocked(node)
	return nil
}

// register describes the machine, keeping the size and versions that the Node's creator chose.
func (m *machine) register(node *corev1.Node) {
	node.Labels = withDefaults(node.Labels, map[string]string{
		corev1.LabelHostname:   m.name,
		corev1.LabelOSStable:   "linux",
		corev1.LabelArchStable: "amd64",
	})
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, volumeutil.ControllerManagedAttachAnnotation, "true")
	if behavior.Action(node.Annotations[behavior.ActionAnnotation]) == behavior.Reboot {
		delete(node.Annotations, behavior.ActionAnnotation) // so that it can be asked for again
	}

	status := &node.Status
	status.Capacity = withDefaults(withDefaults(status.Capacity, status.Allocatable), behavior.DefaultCapacity)
	status.Allocatable = withDefaults(status.Allocatable, status.Capacity)
	status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: m.address.String()},
		{Type: corev1.NodeHostName, Address: m.name},
	}
	status.DaemonEndpoints.KubeletEndpoint.Port = kubeletPort

	info := &status.NodeInfo
	info.BootID = m.bootID
	info.OperatingSystem, info.Architecture = node.Labels[corev1.LabelOSStable], node.Labels[corev1.LabelArchStable]
	info.KubeletVersion = cmp.Or(info.KubeletVersion, release.Kubernetes)
	info.OSImage = cmp.Or(info.OSImage, "spotchaos sandbox")
	info.ContainerRuntimeVersion = cmp.Or(info.ContainerRuntimeVersion, "sandbox://1")
}

func withDefaults[M ~map[K]V, K comparable, V any](given, defaults M) M {
	merged := M{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, given)
	return merged
}

// nodeConditions are worded as in nodestatus/setters.go.
func nodeConditions(shuttingDown bool) []corev1.NodeCondition {
	ready := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
		Message: "kubelet is posting ready status",
	}
	if shuttingDown {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "KubeletNotReady", "node is shutting down"
	}
	return []corev1.NodeCondition{
		{
			Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory",
			Message: "kubelet has sufficient memory available",
		},
		{
			Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure",
			Message: "kubelet has no disk pressure",
		},
		{
			Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID",
			Message: "kubelet has sufficient PID available",
		},
		ready,
	}
}

func setNodeCondition(status *corev1.NodeStatus, condition corev1.NodeCondition, now metav1.Time) {
	condition.LastHeartbeatTime, condition.LastTransitionTime = now, now
	i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != condition.Status {
		status.Conditions[i] = condition
	}
}
