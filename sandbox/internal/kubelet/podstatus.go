package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubeletstatus "k8s.io/kubernetes/pkg/kubelet/status"
)

// reportPod writes the pod's status. It removes a deleted pod once that status is final.
func (w *worker) reportPod(ctx context.Context) error {
	w.mu.Lock()
	pod, finished := w.pod, w.finished
	status := w.statusLocked()
	w.mu.Unlock()

	pods := w.machine.fleet.client.CoreV1().Pods(pod.Namespace)
	if !equality.Semantic.DeepEqual(&pod.Status, status) {
		changed := *pod
		changed.Status = *status
		var err error
		if pod, err = pods.UpdateStatus(ctx, &changed, metav1.UpdateOptions{}); err != nil {
			return err
		}
		w.mu.Lock()
		w.pod = newest(w.pod, pod)
		w.mu.Unlock()
	}
	// With no grace left, only a finalizer can be keeping the object.
	if grace := pod.DeletionGracePeriodSeconds; finished && grace != nil && *grace > 0 {
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}
	return nil
}

// statusLocked returns the status that the API should show now.
func (w *worker) statusLocked() *corev1.PodStatus {
	e := w.ending
	// During a node shutdown the kubelet withholds the verdict and its probes have quit, so the pod
	// stays Ready until its last container exits (status/status_manager.go, mergePodStatus).
	if podutil.IsPodTerminal(w.pod) || (e != nil && e.cause == shutDown && !w.finished) {
		return &w.pod.Status
	}
	status := w.pod.Status.DeepCopy()
	status.ObservedGeneration = w.pod.Generation
	if status.StartTime == nil {
		status.StartTime = new(w.machine.stamp(w.startedAt))
	}
	if e != nil && e.cause == rejected {
		return &corev1.PodStatus{
			Phase: corev1.PodFailed, Reason: e.reason, Message: e.message, StartTime: status.StartTime,
			QOSClass: status.QOSClass,
		}
	}

	status.HostIP = w.machine.address.String()
	status.HostIPs = []corev1.HostIP{{IP: status.HostIP}}
	if w.address.IsValid() {
		status.PodIP = w.address.String()
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	status.InitContainerStatuses, status.ContainerStatuses = statusesOf(w.inits), statusesOf(w.mains)
	status.Phase = w.phaseLocked()
	if status.Phase == corev1.PodFailed {
		status.Reason, status.Message = e.reason, e.message
	}
	w.setConditionsLocked(status)
	return status
}

func statusesOf(containers []*container) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, c := range containers {
		statuses = append(statuses, c.status)
	}
	return statuses
}

func (w *worker) phaseLocked() corev1.PodPhase {
	neverRan := func(c *container) bool { return c.status.ContainerID == "" }
	failed := func(c *container) bool {
		exit := c.status.State.Terminated
		return exit == nil || exit.ExitCode != 0
	}
	switch {
	case !w.finished && slices.ContainsFunc(w.mains, neverRan):
		return corev1.PodPending
	case !w.finished:
		return corev1.PodRunning
	case w.ending.cause == pastDeadline || slices.ContainsFunc(w.mains, failed):
		return corev1.PodFailed
	default:
		return corev1.PodSucceeded
	}
}

func (w *worker) setConditionsLocked(status *corev1.PodStatus) {
	pod, now := w.pod, w.machine.stamp(time.Now())
	set := func(condition corev1.PodCondition) {
		condition.ObservedGeneration = pod.Generation
		setPodCondition(status, condition, now)
	}
	// Past its deadline a pod is Failed to the kubelet at once, though the API says Running.
	phase := status.Phase
	if w.ending != nil && w.ending.cause == pastDeadline {
		phase = corev1.PodFailed
	}
	if w.ending != nil && w.ending.cause == shutDown {
		set(corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet,
			Message: w.ending.message,
		})
	}
	sandboxUp := corev1.ConditionFalse
	if w.address.IsValid() && !w.finished {
		sandboxUp = corev1.ConditionTrue
	}
	containers := slices.Concat(status.InitContainerStatuses, status.ContainerStatuses)
	set(corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: sandboxUp})
	set(kubeletstatus.GeneratePodInitializedCondition(pod, &pod.Status, containers, phase))
	set(kubeletstatus.GeneratePodReadyCondition(pod, &pod.Status, status.Conditions, containers, phase))
	set(kubeletstatus.GenerateContainersReadyCondition(pod, &pod.Status, containers, phase))
	set(corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
}

// setPodCondition is podutil.UpdatePodCondition with the machine's clock.
func setPodCondition(status *corev1.PodStatus, condition corev1.PodCondition, now metav1.Time) {
	condition.LastTransitionTime = now
	i, old := podutil.GetPodCondition(status, condition.Type)
	if old == nil {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions[i] = condition
}
