//go:build lab

package lab

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

func really(method, node string, more ...string) []string {
	return append([]string{"--method", method, "--node", node, "--helper-image", helperImage}, more...)
}

func (s *stage) withAgents() {
	s.Apply(manifest(s.T, "agent"))
	s.AwaitReady("agent", len(s.nodes))
	s.kubectl("-n", "kube-system", "wait", "pod", "--for", "condition=Ready", "--field-selector",
		"spec.nodeName="+s.nodes[0])
}

// expectWhole checks that a node has its agents, takes new pods, and has nothing of ours left.
func (s *stage) expectWhole(name string) {
	s.T.Helper()
	s.expectNoHelper()
	if node := s.Node(name); node.Spec.Unschedulable || node.Annotations["spotchaos.io/cordon"] != "" {
		s.T.Fatalf("node %s is still cordoned: %v", name, node.Annotations)
	}
	pods, err := s.Client.CoreV1().Pods("").List(s.T.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	must(s.T, err)
	agents := 0
	for _, pod := range pods.Items {
		if isAgent := pod.Labels["app"] == "agent" || pod.Name == "static-"+name; isAgent && podutils.IsPodReady(&pod) {
			agents++
		}
		if finished := pod.Status.Phase == corev1.PodSucceeded ||
			pod.Status.Phase == corev1.PodFailed; finished && pod.DeletionTimestamp == nil {
			s.T.Errorf("the finished pod %s is left", pod.Name)
		}
	}
	// The node's own processes show that these statuses are true.
	onNode := output(s.T, "./lab", "enter", name, "sh", "-c",
		"nft list tables; pgrep -fc '^sh -c trap exit TERM; sleep inf'")
	if agents != 2 || strings.Contains(onNode, "spotchaos") || !strings.HasSuffix(onNode, "\n2\n") {
		s.T.Errorf("%d of 2 agents are Ready, and the node has:\n%s", agents, onNode)
	}
	s.kubectl("run", "new", "--image", "lab.test/busybox:1", "--restart=Never", "--overrides",
		`{"spec":{"nodeSelector":{"kubernetes.io/hostname":"`+name+`"}}}`)
	s.kubectl("wait", "pod/new", "--for", "condition=Ready", "--timeout", "60s")
	s.kubectl("delete", "pod/new", "--force", "--grace-period=0")
}

// A replacement's start varies by a relist of its kubelet and by a period of its readiness probe. Together they are
// more than the tolerance, so the means of several rounds are compared.
func TestNodeShutdownMatchesAPreemption(t *testing.T) {
	s := onTheLab(t)
	s.withAgents()
	app := server{name: "flush", command: nodeJS, mode: "flush"}
	s.serve(app)
	address := "http://" + s.addressOf(app.name)
	const rounds = 3
	var drill, real struct{ recovery, failures float64 }
	for range rounds {
		res := s.Drill(1, really("node-shutdown", s.nodes[0], "--probe", address, "--probe-rate", "100")...)
		s.expectWhole(s.nodes[0])
		if f := res.Findings[0]; f.Rule != "dead-endpoint" || res.Nodes[0].Fate != "restored" ||
			res.Pods[0].Exit != result.ExitClean || res.Pods[0].RecoverySeconds == nil {
			t.Fatalf("first finding %+v, node %+v, pod %+v", f, res.Nodes[0], res.Pods[0])
		}
		drill.recovery += *res.Pods[0].RecoverySeconds / rounds
		drill.failures += float64(res.Probes[0].Failed) / rounds

		w, failed := s.startWitness(), s.generate(address, 200)
		s.lose("preempt", s.nodes[2])
		await(t, "the replacement to be Ready", func() bool { return !w.at(app.name, "replaced").IsZero() })
		recovery := seconds(w.at(s.nodes[2], "not ready"), w.at(app.name, "replaced"))
		t.Logf("recovery: %.1f s in the drill, and %.1f s in the preemption", *res.Pods[0].RecoverySeconds, recovery)
		real.recovery += recovery / rounds
		real.failures += float64(failed()) / 2 / rounds

		s.nodes[2] = s.addLabNode("spot-", "cloud.google.com/gke-spot=true,")
		s.AwaitReady("agent", len(s.nodes))
	}
	near(t, "mean recovery", &drill.recovery, real.recovery, real.recovery/10)
	within(t, "mean of failed requests", drill.failures, real.failures, 0.2, 0)
}

// lastHeartbeat is when a node last renewed its Lease.
func (s *stage) lastHeartbeat(node string) time.Time {
	lease, err := s.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(s.T.Context(), node, metav1.GetOptions{})
	must(s.T, err)
	return lease.Spec.RenewTime.Time
}

func TestNodeOfflineMatchesAPowerOff(t *testing.T) {
	s := onTheLab(t)
	s.withAgents()
	waits, evicted := server{name: "waits", command: golang}, server{name: "evicted", command: golang, tolerates: 5}
	s.serve(waits, evicted)
	address := "http://" + s.addressOf(waits.name)
	w := s.startWitness()
	drill := s.StartDrill(really("node-offline", s.nodes[0], "--offline-for", "75", "--probe", address,
		"--probe-rate", "20")...)
	await(t, "the node to be noticed", func() bool { return !w.at(s.nodes[0], "not ready").IsZero() })
	heartbeat := s.lastHeartbeat(s.nodes[0])
	<-drill.Exited()
	res := drill.Expect(1).Result()
	s.expectWhole(s.nodes[0])
	replaced, returned := res.Pods[0], res.Pods[1]
	if replaced.Replacement == nil || replaced.RecoveryNote.Modelled || !returned.RestartedInPlace ||
		!returned.RecoveryNote.Modelled {
		t.Fatalf("%+v\n%+v", replaced, returned)
	}
	detection := returned.Phases[0].Seconds
	near(t, "detection, against the witness", &detection,
		seconds(*returned.DisruptedAt, w.at(s.nodes[0], "not ready")), 0.1)
	near(t, "modelled recovery", returned.RecoverySeconds, detection+300, 0.5)

	// Kubernetes counts from the last heartbeat, so the power is cut at the same time after one.
	s.awaitServing(waits)
	node, phase := s.nodes[1], returned.DisruptedAt.Sub(heartbeat)
	failed, before := s.generate(address, 40), s.lastHeartbeat(node)
	await(t, "a heartbeat", func() bool { return s.lastHeartbeat(node).After(before) })
	time.Sleep(time.Until(s.lastHeartbeat(node).Add(phase)))
	cut := time.Now()
	command(t, "./lab", "poweroff", node)
	await(t, "the node to be noticed", func() bool { return !w.at(node, "not ready").IsZero() })
	await(t, "its endpoint to go", func() bool {
		return !slices.ContainsFunc(slices.Repeat([]string{address}, 8), func(address string) bool { return !get(address) })
	})
	truth := seconds(cut, w.at(node, "not ready"))
	near(t, "detection", &detection, truth, truth/10)
	within(t, "failed requests", float64(res.Probes[0].Failed), float64(failed())/2, 0.1, 0)
	s.kubectl("delete", "node", node)
}

// withQuickApp puts an application that stops at once on the first node.
func (s *stage) withQuickApp() {
	s.kubectl("delete", "deployment,service,configmap", "quick", "--ignore-not-found")
	await(s.T, "the old pods to go", func() bool { return len(s.Pods("app=quick")) == 0 })
	s.serve(server{name: "quick", command: golang})
}

func TestANodeComesBackTenTimesInARow(t *testing.T) {
	s := onTheLab(t)
	s.withAgents()
	for round := range 10 {
		s.withQuickApp()
		if round%2 == 0 {
			s.Drill(1, really("node-shutdown", s.nodes[0])...) // The pod exits while it is in its Service.
		} else if res := s.Drill(1,
			really("node-offline", s.nodes[0], "--offline-for", "5")...); !res.Services[0].DeadEndpointNote.Modelled {
			t.Errorf("an outage that nobody noticed gives %+v", res.Services[0])
		}
		s.expectWhole(s.nodes[0])
	}
}

func TestCleanupBringsANodeBackAfterAKillAtEachStep(t *testing.T) {
	s := onTheLab(t)
	s.withAgents()
	node := s.nodes[0]
	logs := func(text string) func(*testcluster.Process) { return func(p *testcluster.Process) { p.AwaitLog(text) } }
	sees := func(holds func() bool) func(*testcluster.Process) {
		return func(*testcluster.Process) { await(t, "the step", holds) }
	}
	hasHelper := func(kind string) bool {
		return slices.ContainsFunc(s.helpers(), func(pod corev1.Pod) bool {
			return pod.Labels["spotchaos.io/helper"] == kind
		})
	}
	isCutOff := func() bool {
		return strings.Contains(output(t, "./lab", "enter", node, "nft", "list", "ruleset", "netdev"), "expires")
	}
	for _, kill := range []struct {
		method string
		after  func(*testcluster.Process)
	}{
		{"node-shutdown", sees(func() bool { return hasHelper("shutdown") })},
		{"node-shutdown", logs("cordoned")},
		{"node-shutdown", sees(func() bool { return len(s.Node(node).Spec.Taints) > 1 })},
		{"node-shutdown", sees(func() bool { return hasHelper("restart-kubelet") })},
		{"node-shutdown", logs("restarted the kubelet")},
		{"node-offline", sees(func() bool { return hasHelper("offline") })},
		{"node-offline", sees(isCutOff)},
	} {
		s.withQuickApp()
		args := really(kill.method, node, "--lock-duration", "2")
		if kill.method == "node-offline" {
			args = append(args, "--offline-for", "8")
		}
		drill := s.StartDrill(args...)
		kill.after(drill)
		drill.Kill()
		t.Log(s.Command("cleanup").Expect(0).Out())
		s.expectWhole(node)
	}
}

func TestTheKernelEndsAnOutageWhateverHappensToTheHelper(t *testing.T) {
	s := onTheLab(t)
	s.withAgents()
	node := s.nodes[0]
	for _, signal := range []string{"-STOP", "-KILL"} {
		s.withQuickApp()
		pod := "http://" + s.Pods("app=quick")[slices.IndexFunc(s.Pods("app=quick"), func(p corev1.Pod) bool {
			return p.Spec.NodeName == node
		})].Status.PodIP + ":8080"
		drill := s.StartDrill(really("node-offline", node, "--offline-for", "12", "--lock-duration", "2")...)
		await(t, "the outage", func() bool { return !get(pod) })
		drill.Kill()
		helper := strings.TrimSpace(output(t, "./lab", "enter", node, "pgrep", "-f", "^/.* helper offline"))
		command(t, "./lab", "enter", node, "kill", signal, helper)
		await(t, "the node to answer again", func() bool { return get(pod) })
		if signal == "-STOP" {
			command(t, "./lab", "enter", node, "kill", "-CONT", helper)
		}
		s.Command("cleanup").Expect(0)
		s.expectWhole(node)
	}
}

func TestANodeThatCannotBeBroughtBackIsRefused(t *testing.T) {
	s := onTheLab(t)
	s.withAgents()
	s.withQuickApp()
	node := s.nodes[0]
	const socket = "/run/dbus/system_bus_socket"
	command(t, "./lab", "enter", node, "mv", socket, socket+".away")
	refusal := s.StartDrill(really("node-shutdown", node)...)
	refusal.Code()
	command(t, "./lab", "enter", node, "mv", socket+".away", socket)
	refusal.Expect(3, "is not a socket file", "--method gke")
	s.StartDrill("--method", "node-offline", "--node", node, "--helper-image", "lab.test/busybox:1").Expect(3,
		"did not start", "--method abrupt")
	s.expectWhole(node)
}

func TestRedisAndPostgreSQLKeepTheirData(t *testing.T) {
	s := onTheLab(t)
	data, err := os.MkdirTemp(os.Getenv("PROGRAMS"), "data")
	must(t, errors.Join(err, os.Chmod(data, 0o777)))
	s.only(s.nodes[:1], func() {
		s.Apply(strings.ReplaceAll(manifest(t, "databases"), "$DATA", data))
		s.AwaitReady("redis", 1)
		s.AwaitReady("postgres", 1)
	})
	// Each client runs in the other database's pod, and finds its server through CoreDNS.
	ask := func(pod, line string) string {
		return strings.TrimSpace(output(t, "kubectl", "--kubeconfig", s.Kubeconfig, "exec", pod, "--", "sh", "-c",
			"for i in $(seq 30); do "+line+" 2>/dev/null && break; sleep 1; done"))
	}
	redis := func(line string) string { return ask("postgres-0", "/usr/bin/redis-cli -h redis "+line) }
	postgres := func(sql string) string {
		return ask("redis-0", "/usr/lib/postgresql/*/bin/psql -h postgres -U lab -d postgres -Atc '"+sql+"'")
	}
	redis("set answer 42")
	postgres("create table answer as select 42")
	for _, args := range [][]string{{"--method", "node-offline", "--offline-for", "10"}, {"--method", "node-shutdown"}} {
		var res *result.Result
		s.only(s.nodes[:2], func() { res = s.Drill(1, append(args, "--node", s.nodes[0], "--helper-image", helperImage)...) })
		if a, b := redis("get answer"), postgres("table answer"); a != "42" || b != "42" || res.Summary.Recovered != 2 {
			t.Errorf("%s: Redis has %q and PostgreSQL %q; %+v", args[1], a, b, res.Summary)
		}
		for _, service := range res.Services {
			t.Logf("%s: %s had a gap of %s; %s", args[1], service.Name, cell(service.GapSeconds), res.Reason)
		}
	}
}
