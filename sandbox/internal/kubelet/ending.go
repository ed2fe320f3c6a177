package kubelet

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

// An ending is why a pod stops. The first one holds: nothing hurries a kill in progress, because
// SyncTerminatingPod in kubelet.go drops the context that could cancel it.
type ending struct {
	cause cause
	grace time.Duration
	// reason and message go into the status if the pod ends Failed.
	reason, message string
}

type cause int

const (
	completed cause = iota
	deleted
	rejected
	pastDeadline
	shutDown
)

func completion(pod *corev1.Pod) *ending {
	return &ending{cause: completed, grace: ownGrace(pod)}
}

func deletion(grace time.Duration) *ending {
	return &ending{cause: deleted, grace: grace}
}

func deadlineExceeded(pod *corev1.Pod) *ending {
	return &ending{
		cause: pastDeadline, grace: ownGrace(pod), reason: "DeadlineExceeded",
		message: "Pod was active on the node longer than the specified deadline",
	}
}

func nodeShutdown(grace time.Duration) *ending {
	return &ending{
		cause: shutDown, grace: grace, reason: "Terminated",
		message: "Pod was terminated in response to imminent node shutdown.",
	}
}

const rejectedPrefix = "Pod was rejected: "

func rejection(reason, message string) *ending {
	return &ending{cause: rejected, reason: reason, message: rejectedPrefix + message}
}

func outOfCPU(pod *corev1.Pod, node *corev1.Node) *ending {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	capacity := node.Status.Allocatable.Cpu().MilliValue()
	return rejection("OutOfcpu",
		fmt.Sprintf("Node didn't have enough resource: cpu, requested: %d, used: %d, capacity: %[2]d",
			requests.Cpu().MilliValue(), capacity))
}

func ownGrace(pod *corev1.Pod) time.Duration {
	return seconds(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
}

func seconds[N int32 | int64](n N) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60 // the API allows more than a Duration holds
	return time.Duration(min(int64(n), century)) * time.Second
}
