//go:build long

package causes

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

// spotOnly holds a pod to spot nodes.
const spotOnly = `nodeSelector: {cloud.google.com/gke-spot: "true"}, `

func TestAPodWithNoNodeLeftIsExplained(t *testing.T) {
	w := newWorld(t)
	w.AddNode("full")
	w.Deploy(app{Name: "other", Container: "resources: {requests: {cpu: 3}}"})
	node := w.AddNode("a")
	w.addOnDemandNode("idle")
	w.Deploy(app{Name: "web", Container: "resources: {requests: {cpu: 800m}}", PodSpec: spotOnly + `initContainers: [
  {name: init, image: init, resources: {requests: {cpu: 500m}}}, {name: sidecar, image: sidecar, restartPolicy: Always, resources: {requests: {cpu: 300m}}}]`})
	w.foresees([]string{"--node", node}, "1100m", "100m short", "spot selector")
	res := w.stuck("no-room", "web")
	w.names(res, result.Error, "no-room", "1100m of CPU", "100m short", "spot selector")
	w.fix(w.names(res, result.Error, "spot-only", "fallback to "+w.Name+"-idle"), "web")
	w.drill(passes, "web")
}

func TestANewNodeIsItsOwnPhase(t *testing.T) {
	w := newWorld(t)
	w.addPool("spot", spotPool+`max: "2", boot: 3s`)
	w.Deploy(app{Name: "web"})
	res := w.drill(passes, "web")
	w.names(res, result.Info, "node-wait", "spot-2")
	if w.isHealthy(res); testcluster.SecondsIn(res.Pods[0], result.PhaseNode) < 3 {
		t.Errorf("want the boot in the phase %s: %+v", result.PhaseNode, res.Pods[0].Phases)
	}
}

func TestAntiAffinity(t *testing.T) {
	w := newWorld(t)
	w.addNodes("a", "b")
	w.Deploy(app{Name: "web", Replicas: 2, Apart: true, Service: true, MinAvailable: 1})
	res := w.stuck("anti-affinity", "web")
	w.omits(res, "no-room", "node-selector")
	w.fix(w.names(res, result.Error, "anti-affinity", "kubernetes.io/hostname"), "web")
	w.isHealthy(w.drill(passes, "web"))
}

func TestPodAffinity(t *testing.T) {
	w := newWorld(t)
	w.AddNode("a")
	w.Apply(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template: {metadata: {labels: {app: agent}}, spec: {nodeSelector: {kubernetes.io/hostname: $WORLD-a}, containers: [{name: main, image: agent}]}}`)
	w.Deploy(app{Name: "web", PodSpec: `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: agent}}}]}}`})
	w.AddNode("b")
	w.fix(w.names(w.stuck("pod-affinity", "web"), result.Error, "pod-affinity"), "web")
	w.drill(passes, "web")
}

func TestASpreadThatCountsTheCordonedNode(t *testing.T) {
	w := newWorld(t)
	w.addNodes("a", "b", "c")
	w.Deploy(app{Name: "web", Replicas: 3, Service: true, PodSpec: `topologySpreadConstraints: [
  {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]`})
	node := w.nodeOf("web")
	w.foresees([]string{"--node", node}, "still counts "+node)
	res := w.stuck("spread-blocks", "web")
	if res.Pods[0].Outcome != result.Pending {
		t.Errorf("scheduling after the uncordon is no recovery, but the outcome is %s", res.Pods[0].Outcome)
	}
	w.fix(w.names(res, result.Error, "spread-blocks", "still counts "+node, "nodeTaintsPolicy: Honor"), "web")
	w.isHealthy(w.drill(passes, "web"))
}

func TestATaint(t *testing.T) {
	w := newWorld(t)
	w.deployOnOne(app{Name: "web"})
	w.PatchNode(w.Name+"-b", `{"spec": {"taints": [{"key": "spot", "value": "true", "effect": "NoSchedule"}]}}`)
	w.fix(w.names(w.stuck("untolerated-taint", "web"), result.Error, "untolerated-taint", "spot=true:NoSchedule"), "web")
	w.drill(passes, "web")
}

func TestASelector(t *testing.T) {
	w := newWorld(t)
	w.AddNode("a", "disk=ssd")
	w.AddNode("b")
	w.Deploy(app{Name: "web", PodSpec: "nodeSelector: {disk: ssd}"})
	w.names(w.stuck("node-selector", "web"), result.Error, "node-selector", "disk=ssd")
}

func TestAPinnedPod(t *testing.T) {
	w := newWorld(t)
	w.deployOnOne(app{Name: "web", PodSpec: "nodeSelector: {kubernetes.io/hostname: $WORLD-a}"})
	w.fix(w.names(w.stuck("pinned-to-node", "web"), result.Error, "pinned-to-node"), "web")
	w.drill(passes, "web")
}

func TestAReplacementOnTheTakenNode(t *testing.T) {
	w := newWorld(t)
	w.AddNode("a", "favoured=true")
	w.Deploy(app{
		Name: "web",
		PodSpec: `tolerations: [{operator: Exists}], affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
  {weight: 100, preference: {matchExpressions: [{key: favoured, operator: Exists}]}}]}}`,
	})
	w.AddNode("b")
	w.fix(w.names(w.drill(fails, "web"), result.Error, "back-on-taken-node", "tolerates the cordon"), "web")
	w.drill(passes, "web")
}

func TestAQuota(t *testing.T) {
	w := newWorld(t)
	w.addNodes("a", "b", "c")
	w.Deploy(app{Name: "web", Replicas: 2, Apart: true})
	w.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: "1"}}}`)
	testcluster.Await(t, "the quota to be counted", func() bool {
		quota, err := w.Client.CoreV1().ResourceQuotas(w.Name).Get(t.Context(), "team", metav1.GetOptions{})
		return err == nil && quota.Status.Used.Pods().Value() == 2
	})
	w.fix(w.names(w.stuck("quota", "web"), result.Error, "quota", "team", "exceeded quota"), "web")
	w.drill(passes, "web")
}

func TestAStockOut(t *testing.T) {
	w := newWorld(t)
	w.addPool("spot", spotPool+`max: "3", stock-out: "true"`)
	w.Deploy(app{Name: "web"})
	w.names(w.stuck("stock-out", "web"), result.Error, "stock-out", "on-demand pool")
}

func TestAnAutoscalerAtItsLimit(t *testing.T) {
	w := newWorld(t)
	w.addPool("spot", spotPool+`max: "1"`)
	w.Deploy(app{Name: "web"})
	res := w.stuck("autoscaler-limit", "web")
	w.names(res, result.Error, "autoscaler-limit", "max node group size reached")
	w.omits(res, "stock-out")
}

func TestAFallBackThatNeverMovesBack(t *testing.T) {
	w := newWorld(t)
	w.AddNode("a")
	w.Deploy(app{Name: "web"})
	w.addPool("standard", onDemandPool)
	w.names(w.drill(passes, "web"), result.Info, "stays-on-demand", "standard-1")
}
