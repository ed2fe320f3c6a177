// Package fit asks the real scheduler's filters where a pod could run, as cluster-autoscaler does.
package fit

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	corev1defaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// enabled are the filters, and the two plugins without which a framework does not start.
var enabled = []string{
	names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodePorts, names.NodeResourcesFit,
	names.VolumeBinding, names.VolumeZone, names.PodTopologySpread, names.InterPodAffinity,
	names.PrioritySort, names.DefaultBinder,
}

// A Simulator runs one Trial at a time.
type Simulator struct {
	filters    framework.Framework
	snapshot   *cache.Snapshot
	daemonSets appslisters.DaemonSetLister
}

// NewSimulator must be called before the factory is started.
func NewSimulator(
	ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory,
) (*Simulator, error) {
	defaults, err := latest.Default()
	if err != nil {
		return nil, err
	}
	profile := &defaults.Profiles[0]
	profile.Plugins.MultiPoint.Enabled = slices.DeleteFunc(profile.Plugins.MultiPoint.Enabled, func(p config.Plugin) bool {
		return !slices.Contains(enabled, p.Name)
	})
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	features.EnableDRAExtendedResource = false // it needs a device manager, and pools have no devices
	registry := plugins.NewInTreeRegistry()
	registry[names.NodeResourcesFit] = runtime.FactoryAdapter(features, noderesources.NewFit)
	metrics.Register()

	s := &Simulator{snapshot: cache.NewEmptySnapshot(), daemonSets: factory.Apps().V1().DaemonSets().Lister()}
	s.filters, err = runtime.NewFramework(ctx, registry, profile,
		runtime.WithClientSet(client), runtime.WithInformerFactory(factory), runtime.WithSnapshotSharedLister(s.snapshot))
	if err != nil {
		return nil, fmt.Errorf("building the scheduler's filters: %w", err)
	}
	return s, nil
}

// A Trial is an imagined cluster.
type Trial struct {
	*Simulator
	ctx     context.Context
	log     klog.Logger
	cluster cache.Cache
}

// Imagine starts a trial with these nodes and those of the pods that run on them. It lasts until ctx ends.
func (s *Simulator) Imagine(ctx context.Context, nodes []*corev1.Node, pods []*corev1.Pod) *Trial {
	*s.snapshot = *cache.NewEmptySnapshot() // the filters hold the pointer
	t := &Trial{Simulator: s, ctx: ctx, log: klog.FromContext(ctx), cluster: cache.New(ctx, nil, false, false)}
	for _, node := range nodes {
		t.cluster.AddNode(t.log, node)
	}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" && !podutil.IsPodTerminal(pod) {
			_ = t.cluster.AddPod(t.log, pod)
		}
	}
	return t
}

// AddNode adds a node that is yet to boot, with the DaemonSet pods that it will get.
func (t *Trial) AddNode(node *corev1.Node) (undo func()) {
	t.cluster.AddNode(t.log, node)
	var daemons []*corev1.Pod
	daemonSets, _ := t.daemonSets.List(labels.Everything())
	for _, set := range daemonSets {
		if runs, _ := daemon.NodeShouldRunDaemonPod(t.log, node, set); runs {
			daemons = append(daemons, t.Bind(daemonPod(set), node))
		}
	}
	return func() {
		for _, pod := range daemons {
			_ = t.cluster.RemovePod(t.log, pod)
		}
		_ = t.cluster.RemoveNode(t.log, node)
	}
}

// daemonPod fills in the requests that the API server defaults for pods but not for templates.
func daemonPod(set *appsv1.DaemonSet) *corev1.Pod {
	pod := daemon.NewPod(set, "").DeepCopy()
	corev1defaults.SetDefaults_Pod(pod)
	return pod
}

// Find returns the first of the candidates that can take the pod, or else the scheduler's reasons
// against the last.
func (t *Trial) Find(pod *corev1.Pod, candidates ...*corev1.Node) (*corev1.Node, []string) {
	if err := t.cluster.UpdateSnapshot(t.log, t.snapshot); err != nil {
		return nil, []string{err.Error()}
	}
	state := framework.NewCycleState()
	_, status, _ := t.filters.RunPreFilterPlugins(t.ctx, state, pod)
	if !status.IsSuccess() {
		return nil, status.Reasons()
	}
	for _, node := range candidates {
		info, err := t.snapshot.Get(node.Name)
		if err != nil {
			continue
		}
		if status = t.filters.RunFilterPlugins(t.ctx, state, pod, info); status.IsSuccess() {
			return node, nil
		}
	}
	if status == nil {
		return nil, nil
	}
	return nil, status.Reasons()
}

// Bind puts a copy of the pod on the node, and returns the copy.
func (t *Trial) Bind(pod *corev1.Pod, node *corev1.Node) *corev1.Pod {
	bound := *pod
	bound.UID, bound.Spec.NodeName = uuid.NewUUID(), node.Name
	_ = t.cluster.AddPod(t.log, &bound)
	return &bound
}
