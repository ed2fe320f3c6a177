package pick

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// Objections lists the losses that need the user's consent, each with the flag that gives it.
func (q Query) Objections(nodes []*snapshot.Node, victims []*snapshot.Pod) (objections []string) {
	failures := map[types.UID]int{}
	for _, pod := range victims {
		if loss := q.lostWork(pod, failures); loss != "" && !q.Take.Force {
			objections = append(objections, fmt.Sprintf("pod %s %s; use --force to allow that", pod.Key(), loss))
		}
		hasEmptyDir := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
		if hasEmptyDir && !ptr.Deref(q.Take.DeleteEmptyDirData, true) {
			objections = append(objections,
				fmt.Sprintf("pod %s would lose its emptyDir; use --delete-emptydir-data to allow that", pod.Key()))
		}
	}
	for _, node := range nodes {
		for _, pod := range q.Cluster.PodsOn(node.Name) {
			if pod.Active() && pod.Owner != nil && pod.Owner.Kind == snapshot.KindDaemonSet &&
				!ptr.Deref(q.Take.IgnoreDaemonSets, true) {
				objections = append(objections,
					fmt.Sprintf("pod %s belongs to a DaemonSet; use --ignore-daemonsets to leave it in place", pod.Key()))
			}
		}
	}
	return objections
}

// lostWork says how a pod's work would never be repeated. failures counts the retries that earlier victims use up.
func (q Query) lostWork(pod *snapshot.Pod, failures map[types.UID]int) string {
	if pod.Owner == nil {
		return "has no owner, so nothing would replace it"
	}
	owner := q.Cluster.Workloads[pod.Owner.UID]
	if owner == nil || owner.Job == nil {
		return ""
	}
	switch owner.Job.OnDisruption() {
	case batchv1.PodFailurePolicyActionIgnore:
		return ""
	case batchv1.PodFailurePolicyActionCount:
		failures[owner.UID]++
		if owner.Job.BackoffLimitPerIndex != nil {
			failures[owner.UID] = pod.IndexFailures() + 1
		}
		if failures[owner.UID] <= owner.Job.RetriesLeft() {
			return ""
		}
	}
	return "is the last try of Job " + owner.Name + ", which would fail permanently"
}
