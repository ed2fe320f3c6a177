package watch

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/probe"
	"github.com/spotchaos/spotchaos/internal/lists"
)

// annotationInterval is how often a watch looks for Services that have gained or lost their probe annotation.
const annotationInterval = 10 * time.Second

// startAnnotated waits for the baseline of all probes, and then follows the annotations until ctx ends.
func (w *watcher) startAnnotated(ctx context.Context) error {
	w.followAnnotations()
	if err := w.probes.AwaitBaseline(ctx); err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, func(context.Context) {
		_, _ = w.probes.CheckBaselines() // Only a probe of the scenario can fail this, and those have passed.
		w.followAnnotations()
	}, annotationInterval)
	return nil
}

// followAnnotations probes the annotated Services that have a pod on a watched node.
func (w *watcher) followAnnotations() {
	var cluster *snapshot.Index
	w.observer.Inspect(func(live *snapshot.Cluster) {
		for _, service := range live.Services {
			if _, annotated := service.Annotations[snapshot.ProbeAnnotation]; annotated || len(w.probes.Described()) > 0 {
				cluster = snapshot.NewIndex(live.Clone())
				return
			}
		}
	})
	if cluster == nil {
		return
	}
	var pods []*snapshot.Pod
	for _, node := range cluster.Nodes {
		if w.selector.Matches(labels.Set(node.Labels)) {
			pods = append(pods, cluster.PodsOn(node.Name)...)
		}
	}
	w.probes.KeepAnnotated(cluster, pods)
}

// watchPorts measures the dead endpoints of a node that is shutting down.
func (w *watcher) watchPorts(ctx context.Context, lostAt time.Time, node *snapshot.Node) {
	// A kubelet's shutdown takes at most 2 minutes on any cloud.
	const longestShutdown = 3 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, longestShutdown)
	defer cancel()
	cluster := snapshot.NewIndex(w.observer.Snapshot())
	pods := lists.Where(cluster.PodsOn(node.Name), func(pod *snapshot.Pod) bool { return !pod.NodeAgent() })
	probe.WatchPorts(ctx, w.conn, cluster, pods, lostAt, w.receive)
	<-ctx.Done()
}
