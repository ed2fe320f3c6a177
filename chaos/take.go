package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/drain"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/runfolder"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/pick"
	"github.com/spotchaos/spotchaos/internal/drill/probe"
	"github.com/spotchaos/spotchaos/scenarios"
)

func (d *drill) disrupt(ctx context.Context, s step) error {
	if err := cmp.Or(d.checkWindow(), s.Request().Check(d.writer.DisruptedNodes())); err != nil {
		return err
	}
	log := zerolog.Ctx(ctx)
	for _, c := range s.Skipped {
		log.Debug().Str("node", c.Name).Msg("skipped: " + c.Skipped)
	}
	d.disruptions++
	s.record.Step = d.disruptions
	for _, c := range s.Chosen {
		s.record.Nodes = append(s.record.Nodes, c.UID)
		log.Info().Str("node", c.Name).Str("method", s.record.Method).Int("pods", len(c.Victims)).Msg("taking a node")
	}
	if s.method == nil {
		return d.interrupt(ctx, s)
	}
	return d.emulate(ctx, s)
}

// recordStart records that the step's nodes go, and tells the cluster's other users.
func (d *drill) recordStart(ctx context.Context, s step) {
	d.disruptedAt = time.Now()
	d.folder.Add(d.disruptedAt, record.Entry{Disruption: &s.record})
	soFar := runfolder.Unsaved(d.header, record.End{Reason: result.EndedCutOff})
	for _, c := range s.Chosen {
		soFar.Nodes = append(soFar.Nodes, result.Node{Name: c.Name, UID: string(c.UID), Step: s.record.Step})
	}
	d.publishing.Go(func() {
		d.publish(context.WithoutCancel(ctx), soFar, soFar.Nodes, "DrillStarted",
			fmt.Sprintf("spotchaos run %s takes this node (%s); `spotchaos stop` ends it", d.header.RunID, s.record.Method))
	})
}

// interrupt runs the command for each node. What follows is only observed.
func (d *drill) interrupt(ctx context.Context, s step) error {
	if err := d.dryRunWrites(ctx, s, pick.Victims(s.Chosen)); err != nil {
		return err
	}
	probe.WatchPorts(ctx, d.conn, s.Cluster, pick.Victims(s.Chosen), d.folder.Add)
	d.recordStart(ctx, s)
	d.monitor.doing.Store(new("the command to end"))
	ctx, cancel := context.WithTimeoutCause(ctx, d.header.Timeout, fmt.Errorf("it still ran after %s (--timeout)", d.header.Timeout))
	defer cancel()
	return d.writer.Interrupt(ctx, s.Request(), func(ctx context.Context, node *snapshot.Node) error {
		return s.calls[node.UID].run(ctx, node.Name)
	})
}

// emulate cordons the nodes and takes their pods. All that can refuse comes before the cordon.
func (d *drill) emulate(ctx context.Context, s step) error {
	victims, err := d.choosePods(ctx, s)
	if err != nil {
		return err
	}
	if err := d.dryRunWrites(ctx, s, victims); err != nil {
		return err
	}
	if s.record.Shutdown {
		ports, stop := context.WithCancel(ctx)
		// The last refusals may come just before an exit, and take a moment to be told.
		defer func() { time.AfterFunc(2*time.Second, stop) }()
		probe.WatchPorts(ports, d.conn, s.Cluster, victims, d.folder.Add)
	}
	if err := d.writer.Cordon(ctx, s.Request()); err != nil {
		return err
	}
	if d.othersArrived(s, victims) {
		if victims, err = d.choosePods(ctx, s); err != nil {
			return err
		}
	}
	if err := d.writer.SetTargets(victims); err != nil {
		return err
	}
	for _, pod := range victims {
		s.record.Victims = append(s.record.Victims, pod.UID)
	}
	d.recordStart(ctx, s)
	return s.method.Take(ctx, d.writer, toDrainPods(s.Cluster, victims))
}

// dryRunWrites has the API server judge the step's writes. The nodes of later steps are not chosen yet, so before
// the first disruption their kinds of write are tried on this step's nodes and pods.
func (d *drill) dryRunWrites(ctx context.Context, s step, victims []*snapshot.Pod) error {
	takes := []*scenarios.Take{&s.Take}
	if d.disruptions == 1 {
		takes = d.scenario.Takes()
	}
	for _, take := range takes {
		scope := pick.Query{Targets: d.scenario.TargetsOf(take)}
		pods := slices.DeleteFunc(slices.Clone(victims), func(pod *snapshot.Pod) bool { return !scope.InScope(pod.Namespace) })
		if err := d.writer.DryRun(ctx, take, pick.Nodes(s.Chosen), toDrainPods(s.Cluster, pods)); err != nil {
			return err
		}
	}
	return nil
}

// choosePods asks the drain library, and then checks that the user has consented to the loss of each pod.
func (d *drill) choosePods(ctx context.Context, s step) ([]*snapshot.Pod, error) {
	byNode := make([][]corev1.Pod, len(s.Chosen))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, c := range s.Chosen {
		group.Go(func() (err error) {
			byNode[i], err = drain.Choose(ctx, d.conn.Client, c.Name, s.PodSelector)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var reducer snapshot.Reducer
	var victims []*snapshot.Pod
	for _, pod := range slices.Concat(byNode...) {
		if change, _ := reducer.Reduce(&pod); s.InScope(pod.Namespace) {
			victims = append(victims, change.Pod)
		}
	}
	return victims, pick.Refusal(s.Objections(pick.Nodes(s.Chosen), victims))
}

// othersArrived reports whether the watch shows a pod on the step's nodes that was bound after they were listed.
func (d *drill) othersArrived(s step, victims []*snapshot.Pod) (arrived bool) {
	nodes, known := sets.New[string](), sets.New[types.UID]()
	for _, c := range s.Chosen {
		nodes.Insert(c.Name)
		for _, pod := range slices.Concat(victims, c.Spared) {
			known.Insert(pod.UID)
		}
	}
	d.observer.Inspect(func(cluster *snapshot.Cluster) {
		for _, pod := range cluster.Pods {
			arrived = arrived || nodes.Has(pod.Node) && pod.Active() && !pod.NodeAgent() && !known.Has(pod.UID)
		}
	})
	return arrived
}

// systemCriticalPriority is the least priority of the pods that a kubelet stops last.
const systemCriticalPriority = 2_000_000_000

func toDrainPods(cluster *snapshot.Index, victims []*snapshot.Pod) (pods []drain.Pod) {
	for _, pod := range victims {
		pods = append(pods, drain.Pod{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Grace: pod.Spec.Grace(),
			Critical: ptr.Deref(pod.Spec.Priority, 0) >= systemCriticalPriority, ReplacedEarly: replacedEarly(cluster, pod),
		})
	}
	return pods
}

// replacedEarly is true only where a deadline is both needed and safe. An operator may not
// expect a Failed pod, and a volume that only one node can hold makes the replacement wait anyway.
func replacedEarly(cluster *snapshot.Index, pod *snapshot.Pod) bool {
	if pod.Owner == nil || pod.Phase != corev1.PodRunning {
		return false
	}
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			if claim := cluster.Claim(pod.Namespace, source.ClaimName); claim == nil || claim.SingleNode() {
				return false
			}
		}
	}
	if owner := cluster.Workloads[pod.Owner.UID]; owner != nil && owner.Job != nil {
		return !owner.Job.WaitsForExit
	}
	return pod.Owner.Kind == snapshot.KindReplicaSet || pod.Owner.Kind == snapshot.KindReplicationController
}
