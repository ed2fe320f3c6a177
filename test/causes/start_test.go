//go:build long

package causes

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

func TestASlowPull(t *testing.T) {
	w := newWorld(t)
	w.deployOnOne(app{Name: "web"})
	w.sourStart("pull", "10m")
	res := w.stuck("slow-pull", "web")
	w.names(res, result.Error, "slow-pull", "pulling its image")
	if w.omits(res, "no-room"); testcluster.SecondsIn(res.Pods[0], result.PhasePulling) == 0 {
		t.Errorf("want the pull in a phase of its own: %+v", res.Pods[0].Phases)
	}
}

// sourStart makes later pods of the Deployment web behave otherwise, without a rollout: its ReplicaSet's template
// changes while it is paused.
func (w world) sourStart(key, value string) {
	const name = "web"
	w.T.Helper()
	_, err := w.Client.AppsV1().Deployments(w.Name).Patch(w.T.Context(), name, types.MergePatchType,
		[]byte(`{"spec": {"paused": true}}`), metav1.PatchOptions{})
	testcluster.Must(w.T, err)
	patch := fmt.Appendf(nil,
		`{"spec": {"template": {"metadata": {"annotations": {"sandbox.spotchaos.io/%s": %q}}}}}`, key, value)
	_, err = w.Client.AppsV1().ReplicaSets(w.Name).Patch(w.T.Context(),
		w.Pods("app=" + name)[0].OwnerReferences[0].Name, types.MergePatchType, patch, metav1.PatchOptions{})
	testcluster.Must(w.T, err)
	_, err = w.Client.AppsV1().Deployments(w.Name).Patch(w.T.Context(), name, types.MergePatchType, patch,
		metav1.PatchOptions{})
	testcluster.Must(w.T, err)
	_, err = w.Client.AppsV1().Deployments(w.Name).Patch(w.T.Context(), name, types.MergePatchType,
		[]byte(`{"spec": {"paused": false}}`), metav1.PatchOptions{})
	testcluster.Must(w.T, err)
}

func TestLivenessKillsASlowStart(t *testing.T) {
	w := newWorld(t)
	w.deployOnOne(app{
		Name: "web", Container: "livenessProbe: {httpGet: {port: 8080}, periodSeconds: 1, failureThreshold: 2}",
	})
	w.sourStart("start", "3s")
	res := w.stuck("liveness-kills", "web")
	w.omits(res, "crash-loop", "slow-start")
	w.fix(w.names(res, result.Error, "liveness-kills", "restart", "startupProbe"), "web")
	w.isHealthy(w.drill(passes, "web"))
}

func TestACrashLoop(t *testing.T) {
	w := newWorld(t)
	w.deployOnOne(app{Name: "web", Behaviour: "start=500ms"})
	w.sourStart("crash", "100ms")
	res := w.stuck("crash-loop", "web")
	w.names(res, result.Error, "crash-loop", "exit code 1")
	w.omits(res, "liveness-kills", "slow-start")
}

func TestAnImageThatCannotBePulled(t *testing.T) {
	w := newWorld(t)
	w.deployOnOne(app{Name: "web"})
	w.sourStart("pull", "fail")
	res := w.stuck("pull-fails", "web")
	w.names(res, result.Error, "pull-fails", "example.test/web:1")
	w.omits(res, "slow-pull")
}

func TestASlowStart(t *testing.T) {
	w := newWorld(t)
	w.deployOnOne(app{Name: "web"})
	w.sourStart("start", "10m")
	res := w.stuck("slow-start", "web")
	w.names(res, result.Error, "slow-start", "was not ready after")
	w.omits(res, "cpu-starved-start")
}

func TestAReadinessDelay(t *testing.T) {
	w := newWorld(t)
	w.AddNode("a")
	w.Apply(
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {containers: [{name: main, image: web, readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 5, periodSeconds: 1}}]}}}}`)
	w.AwaitReady("web", 1)
	w.AddNode("b")
	w.fix(w.names(w.drill(fails, "web", "--max-recovery=4s"), result.Error, "slow-start", "initialDelaySeconds"), "web")
	for _, f := range w.drill(passes, "web").Findings {
		if strings.Contains(f.Fix, "initialDelaySeconds") {
			t.Errorf("the delay outlives its fix: %+v", f)
		}
	}
}

func TestACPUStarvedStart(t *testing.T) {
	w := newWorld(t)
	w.deployOnOne(app{Name: "web", Container: "resources: {limits: {cpu: 10m}}"})
	w.sourStart("start-cpu", "2s")
	res := w.stuck("cpu-starved-start", "web")
	w.omits(res, "slow-start")
	w.fix(w.names(res, result.Error, "cpu-starved-start", "limit of 10m", "No start-up CPU boost applied"), "web")
	w.isHealthy(w.drill(passes, "web"))
}

func TestABoostThatWasNotEnough(t *testing.T) {
	w := newWorld(t)
	w.AddNode("a")
	// The label is the one that the boost's webhook sets.
	w.Apply(
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {
  metadata: {labels: {app: web, autoscaling.x-k8s.io/startup-cpu-boost: warm-up}},
  spec: {containers: [{name: main, image: web, resources: {limits: {cpu: 200m}}, readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}]}}}}`)
	w.AwaitReady("web", 1)
	w.AddNode("b")
	w.sourStart("start-cpu", "1m")
	w.names(w.stuck("cpu-starved-start", "web"), result.Error, "cpu-starved-start", "boost applied (warm-up)")
}
