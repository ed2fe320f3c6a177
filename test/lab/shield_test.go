//go:build lab

package lab

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

var shutdowns = flag.Int("shutdowns", 1, "how many real shutdowns the shield must cover")

// withSleep gives each of the five servers the sleep that `fix` adds.
func withSleep() (apps []server) {
	for _, app := range fiveWaysToStop {
		app.preStop = 5
		apps = append(apps, app)
	}
	return apps
}

// failuresDuring sends 18 quick and 2 slow requests a second to each server.
func (s *stage) failuresDuring(apps []server, disrupt func()) map[string]int {
	stops := map[string][]func() int{}
	for _, app := range apps {
		address := "http://" + s.addressOf(app.name)
		stops[app.name] = []func() int{s.generate(address, 18), s.generate(address+"/slow", 2)}
	}
	await(s.T, "slow requests to be in flight", func() bool { return get("http://" + s.addressOf(apps[0].name) + "/slow") })
	disrupt()
	failures := map[string]int{}
	for name, stop := range stops {
		failures[name] = stop[0]() + stop[1]()
	}
	return failures
}

// replaceOldest preempts the first node, whose pods move to the last. It returns after a new node has joined.
func (s *stage) replaceOldest(pods int, preempt func(node string)) {
	lost := s.nodes[0]
	if got := len(s.podsOn(lost)); got != pods {
		s.T.Fatalf("node %s has %d pods", lost, got)
	}
	preempt(lost)
	s.kubectl("delete", "pod", "--field-selector", "spec.nodeName="+lost, "--force", "--grace-period=0")
	s.nodes = append(s.nodes[1:], s.addLabNode("spot-", "cloud.google.com/gke-spot=true,"))
}

func (s *stage) failuresInPreemption(apps []server) (failures map[string]int) {
	s.replaceOldest(len(apps), func(node string) {
		failures = s.failuresDuring(apps, func() { s.lose("preempt", node) })
		s.awaitServing(apps...)
	})
	return failures
}

func expectNoFailures(t *testing.T, failures map[string]int) {
	t.Helper()
	for name, failed := range failures {
		if failed > 0 {
			t.Errorf("%s lost %d requests", name, failed)
		}
	}
}

// This and the next test print the figures of docs/internals/accuracy.md.
func TestTheChartsShieldLosesNoRequest(t *testing.T) {
	s, apps := onTheLab(t), withSleep()
	s.serve(apps...)
	failures := s.failuresInPreemption(apps)
	t.Log("no shield:", failures)
	if failures["flush"] == 0 {
		t.Fatal("no request fails without the shield, so this test shows nothing")
	}

	s.withSystemNode()
	s.installChart("drill.enabled=false", "shield.enabled=true", "shield.namespaces={default}")
	s.kubectl("-n", "spotchaos", "rollout", "status", "deployment/spotchaos-shield", "--timeout", "90s")
	for range *shutdowns {
		failures := s.failuresInPreemption(apps)
		t.Log("shield:", failures)
		expectNoFailures(t, failures)
	}
	t.Log("kubectl delete pod:", s.failuresDuring(apps, func() {
		s.kubectl("delete", "pod", "--field-selector", "spec.nodeName="+s.nodes[0], "--grace-period=15")
	}))
}

// slow-stop runs alone. On two cores, five servers that start beside it delay it by up to 2 s.
func TestTheShieldReplacesASlowStopSooner(t *testing.T) {
	s := onTheLab(t)
	s.only(s.nodes[:2], func() {
		s.Apply(manifest(t, "slow-stop"))
		s.AwaitReady("slow-stop", 2)
	})
	secondsToReplace := func() (took float64) {
		s.replaceOldest(1, func(node string) {
			w := s.startWitness()
			s.lose("preempt", node)
			await(t, "the replacement to be Ready", func() bool { return !w.at("slow-stop", "replaced").IsZero() })
			took = seconds(w.at(node, "not ready"), w.at("slow-stop", "replaced"))
		})
		return took
	}
	unshielded := secondsToReplace()
	s.startLeader()
	for range *shutdowns {
		shielded := secondsToReplace()
		t.Logf("slow-stop is back in %.1f s, and in %.1f s with no shield", shielded, unshielded)
		if unshielded-shielded < 10 {
			t.Errorf("slow-stop is back only %.1f s sooner", unshielded-shielded)
		}
	}
}

func (s *stage) startShield() *testcluster.Process {
	shield := s.Command("shield", "-n", s.Name).Begin()
	shield.AwaitLog("watching the nodes")
	return shield
}

// startLeader first removes the Lease of an earlier test, whose shield was killed.
func (s *stage) startLeader() *testcluster.Process {
	s.kubectl("delete", "lease", "spotchaos-shield", "--ignore-not-found")
	s.T.Cleanup(func() { s.kubectl("delete", "lease", "spotchaos-shield") })
	leader := s.startShield()
	leader.AwaitLog("is the leader")
	return leader
}

// The worst take-over is that from a leader which dies just before the signal, and so has deleted nothing.
func TestATakeOverLosesNoRequest(t *testing.T) {
	s, apps := onTheLab(t), withSleep()
	s.serve(apps...)
	leader := s.startLeader()
	follower := s.startShield()
	leader.Kill()
	expectNoFailures(t, s.failuresInPreemption(apps))
	if before, _, acted := strings.Cut(follower.Err(), "deleted the pods"); !acted || strings.Contains(before, "is the leader") {
		t.Error("the follower did not act as a follower")
	}
}

func (s *stage) awaitReadiness(node string, want corev1.ConditionStatus) {
	s.T.Helper()
	await(s.T, fmt.Sprintf("Ready=%s on %s", want, node), func() bool {
		return slices.ContainsFunc(s.Node(node).Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == want
		})
	})
}

func TestTheShieldDeletesNothingUnlessASpotNodeShutsDown(t *testing.T) {
	s := onTheLab(t)
	onDemand := s.addLabNode("on-demand-", "")
	s.nodes = append(s.nodes, onDemand)
	cut, restarted := s.nodes[0], s.nodes[1]
	s.only([]string{cut, restarted, onDemand}, func() {
		s.Apply(strings.Replace(manifest(t, "slow-stop"), "replicas: 2", "replicas: 3", 1))
		s.AwaitReady("slow-stop", 3)
	})
	originals := s.Pods("")
	shield := s.startLeader()

	command(t, "./lab", "restart-api")
	s.awaitReadiness(cut, corev1.ConditionTrue)
	command(t, "./lab", "enter", cut, "ip", "link", "set", "eth0", "down")
	kubelet := func() string { return output(t, "./lab", "enter", restarted, "pgrep", "-x", "kubelet") }
	before := kubelet()
	command(t, "./lab", "enter", restarted, "busctl", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
		"org.freedesktop.systemd1.Manager", "RestartUnit", "ss", "kubelet.service", "replace")
	command(t, "./lab", "preempt", onDemand)
	s.awaitReadiness(cut, corev1.ConditionUnknown)
	if kubelet() == before {
		t.Error("the kubelet was not restarted")
	}
	for _, pod := range originals {
		now, err := s.Client.CoreV1().Pods(s.Name).Get(t.Context(), pod.Name, metav1.GetOptions{})
		if err != nil || now.DeletionTimestamp != nil {
			t.Errorf("the pod on %s was deleted: %v", pod.Spec.NodeName, err)
		}
	}
	if strings.Contains(shield.Err(), "shuts down") {
		t.Error("the shield saw a signal")
	}
	s.lose("poweroff", cut)
	s.kubectl("delete", "node", onDemand)

	// The same process still acts on a real signal.
	s.lose("preempt", restarted)
	shield.AwaitLog("deleted the pods")
}

// The kubelet stops its 110 containers on the same two cores as the API server, so the time is only logged.
func TestTheShieldEmptiesAFullNode(t *testing.T) {
	s := onTheLab(t)
	full := s.nodes[0]
	for i := range 22 {
		s.Apply(strings.NewReplacer("$APP", fmt.Sprint("full-", i), "$NODE", full).Replace(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: $APP}
spec:
  replicas: 5
  selector: {matchLabels: {app: $APP}}
  template:
    metadata: {labels: {app: $APP}}
    spec:
      nodeSelector: {kubernetes.io/hostname: $NODE}
      containers: [{name: main, image: lab.test/busybox:1, lifecycle: {preStop: {sleep: {seconds: 5}}}}]
---
apiVersion: v1
kind: Service
metadata: {name: $APP}
spec: {selector: {app: $APP}, ports: [{port: 80}]}`))
	}
	s.kubectl("wait", "deployment", "--all", "--for", "jsonpath={.status.readyReplicas}=5", "--timeout", "5m")
	pods := s.podsOn(full)
	s.startLeader()
	w := s.startWitness()
	s.lose("preempt", full)
	var last time.Time
	for _, pod := range pods {
		deleted := w.at(string(pod.UID), "deleted")
		if deleted.IsZero() {
			t.Fatalf("pod %s was not deleted", pod.Name)
		}
		if deleted.After(last) {
			last = deleted
		}
	}
	t.Logf("%d pods were deleted %.2f s after the signal", len(pods), seconds(w.at(full, "not ready"), last))
}

// Each server has the sleep, but for one that closes its port at once and so loses requests under a shield too.
func TestDrillsAndTheWatchAgreeWithTheRealShield(t *testing.T) {
	s, apps := onTheLab(t), withSleep()
	noSleep := server{name: "no-sleep", command: nodeJS, mode: "flush"}
	s.serve(apps...)
	s.startLeader()
	emulated := s.Drill(0, "--node", s.nodes[0])
	s.awaitServing(apps...)

	watching := s.Command("watch", "-o", "json").Begin()
	watching.AwaitLog("watching")
	expectNoFailures(t, s.failuresDuring(apps, func() { command(t, "./lab", "preempt", s.nodes[2]) }))
	watching.AwaitLog("measured")
	must(t, watching.Process.Signal(os.Interrupt))
	real := watching.Expect(0).Result()
	reaction := real.Nodes[0].Shield
	if reaction == nil || reaction.Deleted != len(apps) || reaction.Missed != 0 {
		t.Fatalf("the watch saw this of the shield: %+v", reaction)
	}
	t.Logf("the last delete came %.2f s after the signal", *reaction.LastDeleteSeconds)
	near(t, "recovery", emulated.Summary.Recovery.Max, *real.Summary.Recovery.Max, 2)

	s.kubectl("delete", "node", s.nodes[2])
	s.nodes[2] = s.addLabNode("spot-", "cloud.google.com/gke-spot=true,")
	s.serve(noSleep)
	for _, miss := range s.Drill(1, "--node", s.nodes[0]).Misses {
		if !strings.Contains(miss.Subject, noSleep.name) {
			t.Errorf("this is blamed too: %+v", miss)
		}
	}
}
