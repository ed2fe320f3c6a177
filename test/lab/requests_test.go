//go:build lab

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
)

// loss is what one server lost in a shutdown, at 10 quick and 2 slow requests a second.
type loss struct{ real, predicted float64 }

// drillAndPreempt drills some servers with gke, and then really preempts a node under them.
func (s *stage) drillAndPreempt(apps []server) map[string]loss {
	file := writeFile(s.T, "scenario.yaml", probing(apps, func(app server) string { return "service://" + app.name }))
	run := s.Command("run", file, "--node", s.nodes[0], "--yes", "-o", "json").Begin()
	run.Code() // The verdict is checked for each server.
	res := run.Result()
	s.awaitServing(apps...)

	stop := s.generateFor(apps)
	s.nodes = []string{s.nodes[2], s.nodes[0], s.nodes[1]}
	s.lose("preempt", s.nodes[0])
	lost := stop()

	losses := map[string]loss{}
	for _, app := range apps {
		l := loss{real: lost[app.name]}
		for _, p := range res.Probes {
			if p.Service == "default/"+app.name {
				if p.PredictedFailed == nil {
					s.T.Fatalf("%s has no prediction: %+v", p.URL, res.Misses)
				}
				l.predicted += float64(*p.PredictedFailed)
			}
		}
		losses[app.name] = l
		passed := !slices.ContainsFunc(res.Misses, func(m result.Miss) bool {
			return strings.TrimSuffix(m.Subject, "/slow") == "service://"+app.name
		})
		if passed && l.real >= 1 {
			s.T.Errorf("%s passed, and lost %.0f requests", app.name, l.real)
		}
	}
	return losses
}

// compareWithPreemptions holds the median prediction of some rounds to their median loss. The kubelet and kube-proxy
// each look once a second, so two real shutdowns can differ by as much as the 6 requests that the target allows.
func compareWithPreemptions(t *testing.T, rounds int, apps ...server) map[string]loss {
	s := onTheLab(t)
	s.serve(apps...)
	lost, predicted := map[string][]float64{}, map[string][]float64{}
	for round := range rounds {
		if round > 0 {
			s.replaceFirstNode(apps)
		}
		for name, l := range s.drillAndPreempt(apps) {
			lost[name], predicted[name] = append(lost[name], l.real), append(predicted[name], l.predicted)
		}
	}
	medians := map[string]loss{}
	for _, app := range apps {
		l := loss{real: median(lost[app.name]), predicted: median(predicted[app.name])}
		medians[app.name] = l
		fmt.Printf("| `%s` | %.0f | %.0f |\n", app.name, lost[app.name], predicted[app.name])
		within(t, app.name+": predicted failures", l.predicted, l.real, 0.25, 6)
	}
	return medians
}

// The next tests print the rows of the tables in docs/guides/lose-no-requests.md and docs/internals/accuracy.md.

func TestPredictionsForFiveWaysToStop(t *testing.T) {
	compareWithPreemptions(t, 3, fiveWaysToStop...)
}

func TestPredictionsForOtherServers(t *testing.T) {
	compareWithPreemptions(t, 3,
		server{name: "nginx", command: nginx}, server{name: "java", command: java}, server{name: "go", command: golang},
		server{name: "graceful-no-prestop", command: nodeJS, mode: "graceful"},
		server{name: "flush-first", command: nodeJS, mode: "flush-first"})
}

func TestAPodThatLeavesItsServiceLosesAlmostNothing(t *testing.T) {
	// This stands in for the image's STOPSIGNAL SIGQUIT, on which nginx finishes its requests.
	gracefulNginx := []string{"sh", "-c", strings.Join(nginx, " ") + ` & trap 'kill -QUIT $!; wait' TERM; wait`}
	losses := compareWithPreemptions(t, 1,
		server{name: "flush-leaves", command: nodeJS, mode: "flush", leaves: true},
		server{name: "nginx-leaves", command: gracefulNginx, leaves: true},
		server{name: "java-leaves", command: java, leaves: true}, server{name: "go-leaves", command: golang, leaves: true},
		server{name: "flush", command: nodeJS, mode: "flush"})
	for name, l := range losses {
		if tenth := losses["flush"].real / 10; name != "flush" && (l.real >= tenth || l.predicted >= tenth) {
			t.Errorf("%s: %+v, which is not under a tenth of what flush loses", name, l)
		}
	}
}

func TestRealLossesAreMeasuredFromTheCluster(t *testing.T) {
	s := onTheLab(t)
	s.withSystemNode()
	apps := []server{
		{name: "flush", command: nodeJS, mode: "flush", onPodIP: true}, {name: "behind", command: nodeJS, mode: "flush"},
		{name: "haproxy", command: []string{"/usr/sbin/haproxy", "-db", "-f", "/app/haproxy.cfg"}, backend: "behind"},
		{
			name: "nginx", command: []string{"/usr/sbin/nginx", "-e", "stderr", "-c", "/app/nginx-proxy.conf"},
			backend: "behind",
		},
	}
	s.serve(apps...)
	s.kubectl("annotate", "service", "flush", "spotchaos.io/probe=/")
	const rate = 100
	fromCluster := []string{"--probe-from", "cluster", "--helper-image", helperImage, "--probe-rate", fmt.Sprint(rate)}

	// A port-forward cannot reach a server that listens only on its pod IP, and the helper pod can.
	predicted := s.Drill(1, append(fromCluster, "--method", "gke", "--node", s.nodes[0])...).Probes[0].PredictedFailed
	s.awaitServing(apps...)

	file := filepath.Join(t.TempDir(), "scenario.yaml")
	must(t, os.WriteFile(file, []byte("apiVersion: spotchaos.io/v1\nkind: Scenario\nname: proxy\nsteps: [{take: {}}]\n"+
		"probes: [{url: service://haproxy, covers: [behind.default], interval: 100ms}]\n"), 0o600))
	watching := s.Command(append([]string{"watch", "-o", "json"}, fromCluster...)...).Begin()
	watching.AwaitLog("watching")
	direct, haproxy, nginx := s.generate("http://"+s.addressOf("flush"),
		3*rate), s.generate("http://"+s.addressOf("haproxy"), 40),
		s.generate("http://"+s.addressOf("nginx"), 40)
	lab, err := filepath.Abs("lab")
	must(t, err)
	exec := s.Drill(1, slices.Concat([]string{
		file, "--node", s.nodes[2], "--exec", lab + ` preempt "$SPOTCHAOS_NODE_NAME"`,
	}, fromCluster)...)
	watching.AwaitLog("measured")
	must(t, watching.Process.Signal(os.Interrupt))
	watch := watching.Expect(1).Result()
	s.kubectl("delete", "node", s.nodes[2])

	truth := float64(direct()) / 3
	within(t, "predicted from the cluster", float64(*predicted), truth, 0.25, 0)
	within(t, "failures under exec", float64(exec.Probes[1].Failed), truth, 0.1, 0)
	within(t, "failures under watch", float64(watch.Probes[0].Failed), truth, 0.1, 0)
	within(t, "failures behind HAProxy, at 10 a second", float64(haproxy())/4, 0, 0, 1)
	within(t, "failures behind nginx, at 10 a second", float64(nginx())/4, 0, 0, 2)
	behind := func(s result.Service) bool { return s.Name == "behind" }
	near(t, "dead endpoint under watch",
		watch.Services[slices.IndexFunc(watch.Services, behind)].DeadEndpointSeconds, 10, 1.5)
	if !slices.ContainsFunc(exec.Misses, func(m result.Miss) bool {
		return m.Subject == "Service/behind" && m.Waived != ""
	}) {
		t.Errorf("the dead endpoint behind the proxy is not a warning: %+v", exec.Misses)
	}
	s.expectNoHelper()
}

func TestTheHelperSpeaksEachProtocolAndEndsByItself(t *testing.T) {
	s := onTheLab(t)
	s.withSystemNode()
	s.serve(server{name: "go", command: golang, preStop: 2})
	s.Apply(manifest(t, "grpc"))
	s.AwaitReady("grpc", 2)
	s.kubectl("create", "namespace", "restricted")
	defer s.kubectl("delete", "namespace", "restricted", "--wait=false")
	s.kubectl("label", "namespace", "restricted", "pod-security.kubernetes.io/enforce=restricted")
	file := filepath.Join(t.TempDir(), "scenario.yaml")
	must(t, os.WriteFile(file, []byte(`
apiVersion: spotchaos.io/v1
kind: Scenario
name: protocols
probeFrom: cluster
helper: {image: `+helperImage+`, namespace: restricted}
targets: {podSelector: app=go}
steps: [{take: {method: drain}}]
probes:
  - {name: http1, url: service://go}
  - {name: http2, url: service://go, protocol: http2}
  - {name: kept-alive, url: service://go, keepAlive: true}
  - {name: grpc, url: service://grpc, protocol: grpc}`), 0o600))
	for _, p := range s.Drill(0, file).Probes {
		if p.Sent < 10 || p.ClockErrorSeconds == nil || *p.ClockErrorSeconds > 0.1 {
			t.Errorf("%+v", p)
		}
	}
	s.expectNoHelper()

	if refusal := s.Command("run", file, "--yes", "--helper-image", "lab.test/missing:1").Expect(3).
		Err(); !strings.Contains(refusal, "ErrImagePull") {
		t.Errorf("a missing image gives: %s", refusal)
	}
	killed := s.Command("watch", "--scenario", file).Begin()
	killed.AwaitLog("watching")
	killed.Kill()
	await(t, "the helper to end", func() bool { return s.helpers()[0].Status.Phase != corev1.PodRunning })
	s.Command("cleanup").Expect(0)
	s.expectNoHelper()
}
