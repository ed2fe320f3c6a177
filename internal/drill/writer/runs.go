package writer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/observe"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/errkind"
)

// selectorsAnnotation is on a run's Lease. It is a JSON list of the run's node selectors, in which "" means the spot nodes.
const selectorsAnnotation = "spotchaos.io/node-selectors"

// Run is a run that is alive, or that may be because its Lease cannot be read.
type Run struct {
	// Namespace is its state namespace.
	Namespace, Holder string
	selectors         []string
	cordoned          []*snapshot.Node
}

func (r Run) String() string { return r.Holder + " in state namespace " + r.Namespace }

// findRuns looks in every state namespace. If RBAC does not allow listing the
// Leases, complete is false, and only the runs that have cordoned a node are found.
func findRuns(
	ctx context.Context, conn *kube.Connection, nodes snapshot.Set[*snapshot.Node],
) (runs []Run, complete bool, err error) {
	var leases *coordinationv1.LeaseList
	byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", LockName).String()}
	err = persist(ctx, writePatience, func(ctx context.Context) (err error) {
		leases, err = conn.Client.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, byName)
		return err
	})
	marked := runsThatMarked(nodes)
	if apierrors.IsForbidden(err) {
		return slices.DeleteFunc(marked, func(r Run) bool { return lockIsFree(ctx, conn, r.Namespace) }), false, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("looking for other runs: %w", conn.Explain(err))
	}
	for _, lease := range leases.Items {
		if remaining(conn, &lease) <= 0 {
			continue
		}
		run := Run{Namespace: lease.Namespace, Holder: holderOf(&lease)}
		// A cleanup and an older spotchaos name no selectors. They are known by their marks alone.
		_ = json.Unmarshal([]byte(lease.Annotations[selectorsAnnotation]), &run.selectors)
		if i := slices.IndexFunc(marked, func(r Run) bool { return r.Namespace == run.Namespace }); i >= 0 {
			run.cordoned = marked[i].cordoned
		}
		runs = append(runs, run)
	}
	return runs, true, nil
}

// runsThatMarked returns one run, alive or dead, for each state namespace that a cordon's mark names.
func runsThatMarked(nodes snapshot.Set[*snapshot.Node]) (runs []Run) {
	byNamespace := map[string]Run{}
	for _, node := range nodes.Sorted() {
		if m, err := parseMark(node.Annotations[snapshot.CordonMark]); err == nil {
			holder := Claim{Run: m.Run, By: m.By}.holder()
			byNamespace[m.Lock] = Run{Namespace: m.Lock, Holder: holder, cordoned: append(byNamespace[m.Lock].cordoned, node)}
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		runs = append(runs, byNamespace[namespace])
	}
	return runs
}

// lockIsFree is false if the Lease cannot be read.
func lockIsFree(ctx context.Context, conn *kube.Connection, namespace string) bool {
	holder, err := LockHolder(ctx, conn, namespace)
	return err == nil && holder == ""
}

// LockHolder returns "user@host (run id)" for the run whose lock in a state namespace has not expired, or else "".
func LockHolder(ctx context.Context, conn *kube.Connection, namespace string) (string, error) {
	lease, err := conn.Client.CoordinationV1().Leases(namespace).Get(ctx, LockName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && remaining(conn, lease) <= 0 {
		return "", nil
	}
	return holderOf(lease), err
}

// competitors are the runs of other state namespaces that hold, or choose from, the nodes that this one chooses from.
// Together they would get past the caps. Runs on separate sets of nodes do not compete.
func (c Claim) competitors(ctx context.Context, conn *kube.Connection, nodes snapshot.Set[*snapshot.Node]) ([]Run, error) {
	runs, _, err := findRuns(ctx, conn, nodes)
	ours := snapshot.Set[*snapshot.Node]{}
	for _, node := range Fleet(nodes, c.Selectors...) {
		ours[node.UID] = node
	}
	return slices.DeleteFunc(runs, func(r Run) bool {
		holdsOne := slices.ContainsFunc(r.cordoned, func(node *snapshot.Node) bool { return ours[node.UID] != nil })
		competes := holdsOne || len(Fleet(ours, r.selectors...)) > 0
		return r.Namespace == c.Namespace || !competes
	}), err
}

func refusedFor(other Run) error {
	return errkind.Refused("another run is using the same nodes: %s; wait for it, or end it with `spotchaos stop`. "+
		"If it is dead, run `spotchaos cleanup --state-namespace %s`", other, other.Namespace)
}

// CheckOtherRuns refuses a run that would compete with one of another state namespace. It writes nothing.
func CheckOtherRuns(ctx context.Context, conn *kube.Connection, claim Claim, nodes snapshot.Set[*snapshot.Node]) error {
	others, err := claim.competitors(ctx, conn, nodes)
	if len(others) > 0 {
		return refusedFor(others[0])
	}
	return err
}

// ExcludeOtherRuns decides between runs that started at the same moment. Each has
// written its Lease before it looks for the others, so at least one sees the other.
func (d *Door) ExcludeOtherRuns(ctx context.Context, nodes snapshot.Set[*snapshot.Node]) error {
	return d.awaitNone(ctx, func() ([]Run, error) { return d.lock.competitors(ctx, d.conn, nodes) })
}

// excludeOtherCordons does the same with the cordons' marks, which a run that may not list Leases can still see.
func (d *Door) excludeOtherCordons(ctx context.Context, request Request) error {
	var nodes snapshot.Set[*snapshot.Node]
	isForeign := func(r Run) bool { return r.Namespace != d.lock.Namespace }
	err := d.awaitNone(ctx, func() (others []Run, err error) {
		if nodes, err = readNodes(ctx, d.conn, writePatience); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(runsThatMarked(nodes), isForeign) {
			return nil, nil
		}
		others, err = d.lock.competitors(ctx, d.conn, nodes)
		return slices.DeleteFunc(others, func(r Run) bool { return len(r.cordoned) == 0 }), err
	})
	// A run on other nodes may have cordoned the ones that this run counted on.
	if err == nil && !request.Guards.AllowLastNode && !request.leavesOneOf(nodes) {
		return errkind.Refused(lastNodeRefusal)
	}
	return err
}

// awaitNone succeeds only once no competitor is seen. So that two runs that see each other do not
// both give up, the one whose state namespace sorts first waits a little for the other to leave.
func (d *Door) awaitNone(ctx context.Context, competitors func() ([]Run, error)) error {
	const patience, interval = 5 * time.Second, 250 * time.Millisecond
	for began := time.Now(); ; {
		others, err := competitors()
		if err != nil || len(others) == 0 {
			return err
		}
		givesWay := slices.ContainsFunc(others, func(r Run) bool { return r.Namespace < d.lock.Namespace })
		if givesWay || time.Since(began) > patience {
			return refusedFor(others[0])
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(interval):
		}
	}
}

func readNodes(
	ctx context.Context, conn *kube.Connection, patience time.Duration,
) (nodes snapshot.Set[*snapshot.Node], err error) {
	err = persist(ctx, patience, func(ctx context.Context) (err error) {
		nodes, err = observe.ReadNodes(ctx, conn)
		return err
	})
	return nodes, err
}
