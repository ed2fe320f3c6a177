package writer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/spotchaos/spotchaos/drain"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/shell"
	"github.com/spotchaos/spotchaos/internal/errkind"
)

// tally is what an undo did, and what it could not.
type tally struct {
	mu           sync.Mutex
	undone, left []string
}

func (t *tally) add(what string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.left = append(t.left, fmt.Sprintf("%s (%v)", what, err))
	} else {
		t.undone = append(t.undone, what)
	}
}

// Restore gives back every node that the run holds. It goes on after ctx is
// cancelled, or the lock is lost. No disruption may be under way.
func (d *Door) Restore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoPatience)
	defer cancel()
	d.mu.Lock()
	nodes, marksPods := d.held.Sorted(), d.marksPods
	clear(d.held)
	clear(d.victims)
	d.mu.Unlock()

	var t tally
	var group sync.WaitGroup
	for _, node := range nodes {
		group.Go(func() { d.giveBack(ctx, &t, node, d.lock.Run, marksPods) })
	}
	group.Wait()
	if len(t.left) > 0 {
		slices.Sort(t.left)
		d.journal.Now(record.Entry{Leftovers: t.left})
	}
	return d.lock.leftovers(t.left)
}

// giveBack sees to the pods first. If they use up the time, the node still gets some of its own.
func (d *Door) giveBack(ctx context.Context, t *tally, node *snapshot.Node, run string, withPods bool) {
	if withPods {
		d.tidyPods(ctx, t, fields.OneTermEqualSelector("spec.nodeName", node.Name), func(m mark) bool { return m.Run == run })
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), notePatience)
		defer cancel()
	}
	switch removed, err := d.uncordon(ctx, node.Name, node.UID, run); {
	case err != nil:
		t.add("the cordon on node "+node.Name, err)
	case removed == removedCordon:
		t.add("the cordon on node "+node.Name, nil)
		zerolog.Ctx(ctx).Info().Str("node", node.Name).Msg("uncordoned")
	case removed == removedOnlyMark:
		t.add("the mark on node "+node.Name+", which stays cordoned because someone else has cordoned it", nil)
		zerolog.Ctx(ctx).Warn().Str("node", node.Name).Msg("the node stays cordoned, because someone else has cordoned it")
	}
}

// tidyPods removes the pods that a deadline has doomed, and takes our condition off those that were left to live.
func (d *Door) tidyPods(ctx context.Context, t *tally, where fields.Selector, undoes func(mark) bool) {
	is := func(value string) bool {
		m, err := parseMark(value)
		return err == nil && undoes(m)
	}
	var doomed, marked []drain.Pod
	err := persist(ctx, undoPatience, func(ctx context.Context) error {
		doomed, marked = nil, nil
		list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return d.conn.Client.CoreV1().Pods("").List(ctx, options)
		})
		return list.EachListItem(ctx, metav1.ListOptions{FieldSelector: where.String()}, func(object runtime.Object) error {
			pod := object.(*corev1.Pod)
			target := drain.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
			switch {
			case pod.DeletionTimestamp != nil: // it is going
			case is(pod.Annotations[snapshot.DeadlineMark]):
				doomed = append(doomed, target)
			case bearsCondition(pod, is):
				marked = append(marked, target)
			}
			return nil
		})
	})
	if err != nil {
		t.add("any marks on pods where "+where.String(), err)
	}
	var group sync.WaitGroup
	undo := func(pod drain.Pod, verb record.Verb, what string, request func(context.Context) error) {
		group.Go(func() {
			t.add(fmt.Sprintf(what, pod.Namespace+"/"+pod.Name), d.inTurn(ctx, func() error {
				return d.writePod(ctx, undoPatience, podAct(verb, pod, nil), request)
			}))
		})
	}
	for _, pod := range doomed {
		undo(pod, record.Remove, "pod %s, stopped by its deadline", func(ctx context.Context) error { return d.delete(ctx, pod, time.Second, nil) })
	}
	for _, pod := range marked {
		undo(pod, record.Unmark, "the DisruptionTarget condition on pod %s", func(ctx context.Context) error { return d.unmark(ctx, pod, is) })
	}
	group.Wait()
}

// bearsCondition reports whether a pod has a condition of ours whose mark is a wanted one. A Job still needs that of a pod that is going.
func bearsCondition(pod *corev1.Pod, wanted func(mark string) bool) bool {
	return pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == snapshot.ConditionReason && wanted(c.Message) })
}

// leftovers notes that something is left, and says how to remove it. It is nil if nothing is.
func (l *lock) leftovers(left []string) error {
	if len(left) == 0 {
		return nil
	}
	l.untidy.Store(true)
	return errkind.Leftovers("this remains in the cluster:\n  %s\nremove it with: %s",
		strings.Join(left, "\n  "), cleanupCommand(l.conn, l.Namespace))
}

func cleanupCommand(conn *kube.Connection, stateNamespace string) string {
	return shell.Quote(slices.Concat(
		[]string{"spotchaos", "cleanup"}, conn.Flags(), []string{"--state-namespace", stateNamespace}))
}
