package observe

import (
	"maps"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

func TestANewListRemovesOnlyWhatItsOwnResourceHasLost(t *testing.T) {
	pod := func(uid types.UID) snapshot.Change {
		return snapshot.Change{Pod: &snapshot.Pod{Meta: snapshot.Meta{UID: uid}}}
	}
	workload := func(uid types.UID) snapshot.Change {
		return snapshot.Change{Workload: &snapshot.Workload{Meta: snapshot.Meta{UID: uid}}}
	}
	o, now := newObserver(nil), time.Now()
	ofPods := newStream(o, pods)
	ofDeployments := newStream(o, resource(appsv1.SchemeGroupVersion, "deployments", ""))
	newStream(o, resource(appsv1.SchemeGroupVersion, "replicasets", "")).apply(now, workload("other"))
	for _, listed := range [][2]types.UID{{"a", "b"}, {"b", "c"}, {"c", "d"}} {
		ofPods.replace(now, []snapshot.Change{pod("pod-" + listed[0]), pod("pod-" + listed[1])})
		ofDeployments.replace(now, []snapshot.Change{workload(listed[0]), workload(listed[1])})
	}
	got := slices.Concat(slices.Sorted(maps.Keys(o.cluster.Pods)), slices.Sorted(maps.Keys(o.cluster.Workloads)))
	if want := []types.UID{"pod-c", "pod-d", "c", "d", "other"}; !slices.Equal(got, want) {
		t.Errorf("the cluster has %v, want %v", got, want)
	}
	if got := ofDeployments.known().Len(); got != 2 {
		t.Errorf("the stream remembers %d Deployments, want 2", got)
	}
}
