package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/drain"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ drain.Door = (*Door)(nil)

// Aim names the pods that may be disrupted. Each must be on a node that the run has cordoned, and be none of its agents.
func (d *Door) Aim(pods []*snapshot.Pod) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, pod := range pods {
		if d.held.Named("", pod.Node) == nil || pod.NodeAgent() {
			return fmt.Errorf("pod %s is not this run's to take", pod.Key())
		}
		ended := make(chan struct{})
		d.victims[pod.UID] = &victim{ended, sync.OnceFunc(func() { close(ended) })}
	}
	return nil
}

// Ended implements drain.Door. It is nil, and so never ready, for a pod that was not aimed at.
func (d *Door) Ended(pod drain.Pod) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if v := d.victims[pod.UID]; v != nil {
		return v.ended
	}
	return nil
}

func podAct(verb record.Verb, pod drain.Pod, grace *time.Duration) record.Act {
	return record.Act{Verb: verb, Namespace: pod.Namespace, Object: snapshot.Ref{Kind: snapshot.KindPod, Name: pod.Name, UID: pod.UID}, Grace: grace}
}

func (d *Door) beginOn(ctx context.Context, pod drain.Pod, act record.Act) error {
	if d.Ended(pod) == nil {
		return fmt.Errorf("pod %s/%s is not this run's to take", pod.Namespace, pod.Name)
	}
	return d.begin(ctx, act)
}

// disrupt records and makes one write to a victim.
func (d *Door) disrupt(ctx context.Context, pod drain.Pod, act record.Act, request func(context.Context) error) error {
	return d.inTurn(ctx, func() error {
		if err := d.beginOn(ctx, pod, act); err != nil {
			return err
		}
		return d.writePod(ctx, writePatience, act, func(ctx context.Context) error {
			if err := d.lock.check(); err != nil {
				return finalError{err}
			}
			return request(ctx)
		})
	})
}

// writePod takes a pod that has gone, or whose name another bears, for done with.
func (d *Door) writePod(ctx context.Context, patience time.Duration, act record.Act, request func(context.Context) error) error {
	state := record.Done
	err := persist(ctx, patience, func(ctx context.Context) error {
		err := request(ctx)
		if objectHasGone(err) {
			state, err = record.Moot, nil
		}
		return err
	})
	if err != nil {
		d.note(act, record.Failed, "")
		return fmt.Errorf("%s of pod %s/%s: %w", act.Verb, act.Namespace, act.Object.Name, err)
	}
	d.note(act, state, "")
	return nil
}

// objectHasGone knows the three answers to a request for a UID that is no more.
func objectHasGone(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	s := status.Status()
	aboutUID := func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" }
	return apierrors.IsNotFound(err) ||
		apierrors.IsConflict(err) && strings.Contains(s.Message, "UID") ||
		apierrors.IsInvalid(err) && s.Details != nil && slices.ContainsFunc(s.Details.Causes, aboutUID)
}

// Mark implements drain.Door.
func (d *Door) Mark(ctx context.Context, pod drain.Pod) error {
	d.mu.Lock()
	d.marksPods = true
	d.mu.Unlock()
	return d.disrupt(ctx, pod, podAct(record.Mark, pod, nil), func(ctx context.Context) error { return d.mark(ctx, pod, nil) })
}

// SetDeadline implements drain.Door.
func (d *Door) SetDeadline(ctx context.Context, pod drain.Pod, grace time.Duration) error {
	return d.disrupt(ctx, pod, podAct(record.Deadline, pod, &grace), func(ctx context.Context) error { return d.setDeadline(ctx, pod, nil) })
}

// Delete implements drain.Door.
func (d *Door) Delete(ctx context.Context, pod drain.Pod, grace time.Duration) error {
	return d.disrupt(ctx, pod, podAct(record.Delete, pod, &grace), func(ctx context.Context) error { return d.delete(ctx, pod, grace, nil) })
}

// Remove implements drain.Door.
func (d *Door) Remove(ctx context.Context, pod drain.Pod) error {
	return d.disrupt(ctx, pod, podAct(record.Remove, pod, nil), func(ctx context.Context) error { return d.delete(ctx, pod, time.Second, nil) })
}

type podPatch struct {
	Metadata objectPatch `json:"metadata"`
	Spec     struct {
		ActiveDeadlineSeconds int64 `json:"activeDeadlineSeconds"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions []conditionPatch `json:"conditions"`
	} `json:"status,omitzero"`
}

type conditionPatch struct {
	Directive          string                  `json:"$patch,omitempty"`
	Type               corev1.PodConditionType `json:"type"`
	Status             corev1.ConditionStatus  `json:"status,omitempty"`
	Reason             string                  `json:"reason,omitempty"`
	Message            string                  `json:"message,omitempty"`
	LastTransitionTime *metav1.Time            `json:"lastTransitionTime,omitempty"`
}

func (d *Door) patchPod(ctx context.Context, pod drain.Pod, patch podPatch, dryRun []string, subresource ...string) error {
	patch.Metadata.UID = pod.UID
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = d.conn.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body,
			metav1.PatchOptions{FieldManager: fieldManager, DryRun: dryRun}, subresource...)
	}
	return err
}

func (d *Door) mark(ctx context.Context, pod drain.Pod, dryRun []string) error {
	var patch podPatch
	patch.Status.Conditions = []conditionPatch{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: snapshot.ConditionReason, Message: d.newMark(),
		LastTransitionTime: new(metav1.NewTime(d.conn.ServerNow())), // without it, the disruption controller resets the condition at once
	}}
	return d.patchPod(ctx, pod, patch, dryRun, "status")
}

// unmark removes the condition only while it is ours: an eviction or a preemption may put its own in that place.
func (d *Door) unmark(ctx context.Context, pod drain.Pod, ours func(mark string) bool) error {
	byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", pod.Name).String()} // a get would need one more right
	now, err := d.conn.Client.CoreV1().Pods(pod.Namespace).List(ctx, byName)
	if err != nil || len(now.Items) == 0 || !bearsCondition(&now.Items[0], ours) {
		return err
	}
	return d.removeCondition(ctx, pod, now.Items[0].ResourceVersion, nil)
}

func (d *Door) removeCondition(ctx context.Context, pod drain.Pod, resourceVersion string, dryRun []string) error {
	var patch podPatch
	patch.Metadata.ResourceVersion = resourceVersion
	patch.Status.Conditions = []conditionPatch{{Directive: "delete", Type: corev1.DisruptionTarget}}
	return d.patchPod(ctx, pod, patch, dryRun, "status")
}

func (d *Door) setDeadline(ctx context.Context, pod drain.Pod, dryRun []string) error {
	var patch podPatch
	patch.Metadata.Annotations = map[string]*string{snapshot.DeadlineMark: new(d.newMark())}
	patch.Spec.ActiveDeadlineSeconds = 1 // it counts from the pod's start, so it is long past
	return d.patchPod(ctx, pod, patch, dryRun)
}

func (d *Door) delete(ctx context.Context, pod drain.Pod, grace time.Duration, dryRun []string) error {
	return d.conn.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(grace / time.Second)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), DryRun: dryRun,
	})
}
