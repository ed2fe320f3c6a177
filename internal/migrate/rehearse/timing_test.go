package rehearse

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

func TestWhereAStartUpTimeComesFrom(t *testing.T) {
	live := func(ready time.Duration, restarts int32) *snapshot.Pod {
		bound := time.Unix(1000, 0)
		return &snapshot.Pod{Ready: true, ScheduledAt: snapshot.StampOf(bound),
			ReadySince: snapshot.StampOf(bound.Add(ready)), Containers: []snapshot.Container{
				{State: snapshot.Running, StartedAt: snapshot.StampOf(bound.Add(5 * time.Second)), Restarts: restarts},
			}}
	}
	pods := []*snapshot.Pod{live(95*time.Second, 0), live(6*time.Second, 2), live(48*time.Hour, 0)}
	run := &result.Result{Pods: []result.Pod{{Namespace: "shop", Workload: "Deployment/web"}}}
	seen := &run.Pods[0]
	seen.UnscheduledSeconds, seen.PendingSeconds, seen.RescheduleSeconds, seen.RecoverySeconds = new(30.0), new(32.0),
		new(40.0), new(62.0)

	const start, pull = sandboxPrefix + "start", sandboxPrefix + "pull"
	for name, c := range map[string]struct {
		pods      []*snapshot.Pod
		run       *result.Result
		own, want map[string]string
		failures  int32
	}{
		"nothing known":  {want: map[string]string{start: "3s"}, failures: 3},
		"live pods":      {pods: pods, want: map[string]string{start: "1m29.1s", pull: "5s"}, failures: 10},
		"an earlier run": {pods: pods, run: run, want: map[string]string{start: "19.1s", pull: "2s"}, failures: 3},
		"an annotation":  {pods: pods, run: run, own: map[string]string{start: "45s"}, want: map[string]string{start: "45s"}},
	} {
		spec := &snapshot.Spec{
			PodSpec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", LivenessProbe: &corev1.Probe{}}}},
		}
		r := &workload{pods: c.pods, Workload: snapshot.Workload{
			Meta: snapshot.Meta{Namespace: "shop", Name: "web"}, Kind: snapshot.KindDeployment,
			Template: &snapshot.Template{Annotations: c.own, Spec: snapshot.SpecRef{Spec: spec}},
		}}
		r.timing = r.timingFrom(c.run, 3*time.Second)
		pod := r.podTemplate(snapshot.New())
		if failures := pod.Spec.Containers[0].LivenessProbe.FailureThreshold; !maps.Equal(pod.Annotations, c.want) ||
			failures != c.failures {
			t.Errorf("%s: %v, and liveness allows %d failures", name, pod.Annotations, failures)
		}
	}
}
