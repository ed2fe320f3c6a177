package writer

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/drain"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/scenarios"
)

// writeKinds are the writes that a step may make. The RBAC check and the dry run both go by them.
type writeKinds struct {
	cordons, evicts bool
	// deletes includes the DisruptionTarget condition that comes before a delete.
	deletes, setsDeadlines bool
}

func writesOf(take *scenarios.Take) writeKinds {
	switch cmp.Or(take.Method, scenarios.Drain) {
	case scenarios.Drain:
		return writeKinds{cordons: true, evicts: !take.DisableEviction, deletes: take.DisableEviction}
	case scenarios.EKS, scenarios.AKS:
		return writeKinds{cordons: true, evicts: !take.NoDrain, deletes: true}
	case scenarios.GKE:
		return writeKinds{cordons: true, deletes: true, setsDeadlines: true}
	case scenarios.Abrupt:
		return writeKinds{cordons: true, deletes: true}
	}
	return writeKinds{}
}

var dryRunAll = []string{metav1.DryRunAll}

// dryWrite is one request that the API server judges, with its admission webhooks and policies, but does not store.
type dryWrite struct {
	// what completes "the API server would refuse to".
	what, advice string
	request      func(context.Context) error
}

// TryWrites sends every write of a step, and its undo, as a dry run. RBAC alone does not show what
// admission refuses, such as a write in kube-system on GKE Autopilot, and a drill must not stop halfway.
func (d *Door) TryWrites(ctx context.Context, take *scenarios.Take, nodes []*snapshot.Node, pods []drain.Pod) error {
	kinds := writesOf(take)
	var writes []dryWrite
	for _, node := range nodes {
		writes = append(writes, d.nodeWrites(kinds, node)...)
	}
	for _, pod := range pods {
		writes = append(writes, d.podWrites(kinds, pod)...)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxUnderWay)
	for _, write := range writes {
		if ctx.Err() == nil {
			group.Go(func() error { return write.try(ctx) })
		}
	}
	return group.Wait()
}

func (w dryWrite) try(ctx context.Context) error {
	err := persist(ctx, writePatience, func(ctx context.Context) error {
		err := w.request(ctx)
		// An old webhook with side effects refuses every dry run, which says nothing about the real write.
		cannotTell := apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "does not support dry run")
		if objectHasGone(err) || cannotTell {
			return nil
		}
		return err
	})
	if err == nil {
		return nil
	}
	return errkind.Refused("a dry run shows that the API server would refuse to %s, so the step was not started: %w\n%s",
		w.what, err, w.advice)
}

func (d *Door) nodeWrites(kinds writeKinds, target *snapshot.Node) []dryWrite {
	if !kinds.cordons {
		return nil
	}
	const advice = "Allow this write, or use --method exec, which has the cloud preempt the node and needs no cordon."
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: target.Name, UID: target.UID}}
	return []dryWrite{
		{fmt.Sprintf("cordon node %s with the annotation %s", node.Name, snapshot.CordonMark), advice,
			func(ctx context.Context) error { return d.patchNode(ctx, node, new(d.newMark()), true, dryRunAll) }},
		{"uncordon node " + node.Name, advice,
			func(ctx context.Context) error { return d.patchNode(ctx, node, nil, false, dryRunAll) }},
	}
}

func (d *Door) podWrites(kinds writeKinds, pod drain.Pod) (writes []dryWrite) {
	const leaveOut = "Allow this write, or leave the pod out with -n or --pod-selector, or choose another node with --node."
	add := func(needed bool, verb, advice string, request func(context.Context) error) {
		if needed {
			writes = append(writes, dryWrite{verb + " pod " + pod.Namespace + "/" + pod.Name, advice, request})
		}
	}
	add(kinds.evicts, "evict", leaveOut, func(ctx context.Context) error {
		// What a drain retries, such as a PDB's refusal, is the drill's result and no obstacle.
		if err := d.sendEviction(ctx, pod, pod.Grace, dryRunAll); !evictionIsBlocked(err) && !transient(err) {
			return err
		}
		return nil
	})
	add(kinds.deletes, "set the DisruptionTarget condition on", leaveOut,
		func(ctx context.Context) error { return d.mark(ctx, pod, dryRunAll) })
	add(kinds.deletes, "remove the DisruptionTarget condition from", leaveOut,
		func(ctx context.Context) error { return d.removeCondition(ctx, pod, "", dryRunAll) })
	add(kinds.deletes, "delete", leaveOut,
		func(ctx context.Context) error { return d.delete(ctx, pod, time.Second, dryRunAll) })
	add(kinds.setsDeadlines && pod.ReplacedEarly, "set a deadline on",
		"--method abrupt needs no deadline, and --method exec has the cloud preempt the node.",
		func(ctx context.Context) error { return d.setDeadline(ctx, pod, dryRunAll) })
	return writes
}
