package writer

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	kubectl "k8s.io/kubectl/pkg/drain"

	"github.com/spotchaos/spotchaos/drain"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
)

// Evict implements drain.Door.
func (w *Writer) Evict(ctx context.Context, pod drain.Pod, grace time.Duration) error {
	return w.whenSlotIsFree(ctx, func() error { return w.evict(ctx, pod, grace) })
}

func (w *Writer) evict(ctx context.Context, pod drain.Pod, grace time.Duration) error {
	act := podAct(record.Evict, pod, &grace)
	if err := w.beginOn(ctx, pod, act); err != nil {
		return err
	}
	err := kube.Attempt(ctx, func(ctx context.Context) error { return w.sendEviction(ctx, pod, grace, nil) })
	switch {
	case err == nil:
		w.recordAct(act, record.Done, "")
		return nil
	case objectHasGone(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		w.recordAct(act, record.AlreadyGone, "")
		return nil
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		w.recordAct(act, record.Blocked, "")
		return drain.ErrRetry
	case strings.Contains(err.Error(), "more than one PodDisruptionBudget"): // This is a 500 with no cause to test for.
		w.recordAct(act, record.Overlap, "")
		return drain.ErrNeverEvictable
	case kube.IsTransient(err):
		w.recordAct(act, record.Failed, "")
		return fmt.Errorf("%w: %w", drain.ErrRetry, err)
	}
	w.recordAct(act, record.Failed, "")
	return fmt.Errorf("evicting pod %s/%s: %w", pod.Namespace, pod.Name, err)
}

func (w *Writer) sendEviction(ctx context.Context, pod drain.Pod, grace time.Duration, dryRun []string) error {
	helper := kubectl.Helper{
		Ctx: ctx, Client: pinnedClient{w.conn.Client, pod.UID, dryRun}, GracePeriodSeconds: int(grace / time.Second),
		Out: io.Discard, ErrOut: io.Discard,
	}
	target := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	return helper.EvictPod(target, policyv1.SchemeGroupVersion)
}

// evictionIsBlocked is true of the refusals that a drain expects, whatever their status code.
func evictionIsBlocked(err error) bool {
	return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// GiveUp implements drain.Door.
func (w *Writer) GiveUp(pod drain.Pod) {
	w.recordAct(podAct(record.Evict, pod, nil), record.GaveUp, "")
}

// pinnedClient adds a UID precondition to the drain library's eviction. It also turns off client-go's retries,
// which would hide a PDB's refusal for up to 100 s.
type pinnedClient struct {
	kubernetes.Interface
	uid    types.UID
	dryRun []string
}

type pinnedPolicy struct {
	policyclient.PolicyV1Interface
	client pinnedClient
}

func (c pinnedClient) PolicyV1() policyclient.PolicyV1Interface {
	return pinnedPolicy{c.Interface.PolicyV1(), c}
}

func (p pinnedPolicy) Evictions(string) policyclient.EvictionInterface { return p }

func (p pinnedPolicy) Evict(ctx context.Context, eviction *policyv1.Eviction) error {
	eviction.DeleteOptions.Preconditions = metav1.NewUIDPreconditions(string(p.client.uid))
	// Admission webhooks learn of a dry run only from the query, so it goes there too.
	eviction.DeleteOptions.DryRun = p.client.dryRun
	return p.RESTClient().Post().AbsPath("/api/v1").Namespace(eviction.Namespace).Resource("pods").Name(eviction.Name).
		SubResource("eviction").VersionedParams(&metav1.CreateOptions{DryRun: p.client.dryRun}, scheme.ParameterCodec).
		Body(eviction).MaxRetries(0).Do(ctx).Error()
}
