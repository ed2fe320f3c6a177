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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

var servers = []string{"slow-stop", "stubborn", "stateful", "grpc"}

// fate is what became of one application.
type fate struct {
	recovery, deadEndpoint *float64
	end                    string
}

func fateIn(res *result.Result, app string) fate {
	pod := res.Pods[slices.IndexFunc(res.Pods, func(p result.Pod) bool { return strings.HasSuffix(p.Workload, "/"+app) })]
	if slices.ContainsFunc(res.Misses, func(m result.Miss) bool {
		return m.Subject == pod.Workload && strings.Contains(m.Message, "work is not done")
	}) {
		return fate{end: "completed"}
	}
	return fate{pod.RecoverySeconds, pod.DeadEndpointSeconds, string(pod.Exit)}
}

// settle leaves a replica of each server, and the Job, on a node.
func (s *stage) settle(node string) {
	for _, app := range servers {
		s.AwaitReady(app, 2)
	}
	s.kubectl("delete", "job", "--all")
	s.kubectl("delete", "pod", "-l", "app=job", "--force", "--grace-period=0")
	s.only([]string{node}, func() {
		s.Apply(manifest(s.T, "job"))
		s.AwaitReady("job", 1)
	})
}

// emulate takes the first node with method gke. The replacements then have only the third.
func (s *stage) emulate() *result.Result {
	s.only(s.nodes[:2], func() {
		for _, app := range servers {
			s.Apply(manifest(s.T, app))
		}
		for _, app := range servers {
			s.AwaitReady(app, 2)
		}
	})
	s.settle(s.nodes[0])
	return s.Drill(1, "--method", "gke", "--node", s.nodes[0])
}

// preempt has the third node's kubelet really shut down, with exec and watch both looking on.
func (s *stage) preempt() (truth map[string]fate, exec, watch *result.Result) {
	node := s.nodes[2]
	// stubborn lives out its own grace after the emulation, and would keep its replacement off that node.
	await(s.T, "the last drill's victims to go", func() bool {
		return !slices.ContainsFunc(s.Pods(""), func(p corev1.Pod) bool { return p.DeletionTimestamp != nil })
	})
	s.settle(node)
	victims, w := s.podsOn(node), s.startWitness()
	for _, pod := range victims {
		go w.knock(s, pod)
	}
	lab, err := filepath.Abs("lab")
	must(s.T, err)
	watching := s.Command("watch", "-o", "json").Begin()
	watching.AwaitLog("watching")
	exec = s.Drill(1, "--node", node, "--exec", lab+` preempt "$SPOTCHAOS_NODE_NAME"`)
	watching.AwaitLog("measured")
	must(s.T, watching.Process.Signal(os.Interrupt))
	watch = watching.Expect(1).Result()
	s.kubectl("delete", "node", node)

	truth = map[string]fate{}
	for _, pod := range victims {
		app, uid := pod.Labels["app"], string(pod.UID)
		f := fate{
			recovery:     new(seconds(w.at(node, "not ready"), w.at(app, "replaced"))),
			deadEndpoint: new(max(seconds(w.at(uid, "refusing"), w.at(app, "endpoint lost")), 0)),
			end:          string(result.ExitClean),
		}
		if !w.at(uid, "killed").IsZero() {
			f.end = string(result.ExitKilled)
		}
		truth[app] = f
	}
	job, err := s.Client.BatchV1().Jobs(s.Name).Get(s.T.Context(), "job", metav1.GetOptions{})
	must(s.T, err)
	truth["job"] = fate{end: map[bool]string{true: "completed", false: "retried"}[job.Status.CompletionTime != nil]}
	return truth, exec, watch
}

// TestFidelity prints the table of docs/internals/accuracy.md.
func TestFidelity(t *testing.T) {
	var simulated *result.Result
	t.Run("sandbox", func(t *testing.T) {
		s := &stage{World: &testcluster.World{Cluster: testcluster.Own(t), T: t, Name: metav1.NamespaceDefault}}
		s.nodes = []string{s.AddNode("1"), s.AddNode("2"), s.AddNode("3")}
		simulated = s.emulate()
	})
	s := onTheLab(t)
	emulated := s.emulate()
	truth, exec, watch := s.preempt()

	table := "| Application | Recovery: real | `gke` | sandbox | Dead endpoint: real | `gke` | sandbox | End: " +
		"real | `gke` | sandbox |\n" +
		"|---|--:|--:|--:|--:|--:|--:|---|---|---|\n"
	for _, app := range append(servers, "job") {
		want, got, box := truth[app], fateIn(emulated, app), fateIn(simulated, app)
		table += fmt.Sprintf("| `%s` | %s | %s | %s | %s | %s | %s | %s | %s | %s |\n", app, cell(want.recovery),
			cell(got.recovery), cell(box.recovery),
			cell(want.deadEndpoint), cell(got.deadEndpoint), cell(box.deadEndpoint), want.end, got.end, box.end)
		for name, res := range map[string]*result.Result{
			"gke": emulated, "sandbox": simulated, "exec": exec, "watch": watch,
		} {
			if end := fateIn(res, app).end; end != want.end {
				t.Errorf("%s: %s says %s, and it was %s", app, name, end, want.end)
			}
		}
		if want.recovery != nil {
			near(t, app+": recovery under gke", got.recovery, *want.recovery, *want.recovery/10)
			near(t, app+": dead endpoint under gke", got.deadEndpoint, *want.deadEndpoint, 1.5)
			near(t, app+": recovery under exec", fateIn(exec, app).recovery, *want.recovery, 0.5)
			near(t, app+": dead endpoint under exec", fateIn(exec, app).deadEndpoint, *want.deadEndpoint, 0.5)
			near(t, app+": recovery under watch", fateIn(watch, app).recovery, *want.recovery, 0.5)
		}
	}
	fmt.Print("\n", table, "\n")
	if !slices.ContainsFunc(emulated.Misses, func(m result.Miss) bool {
		return m.Subject == "Service/slow-stop" && m.Proven
	}) {
		t.Errorf("gke does not fail slow-stop: %+v", emulated.Misses)
	}
}

func cell(seconds *float64) string {
	if seconds == nil {
		return "-"
	}
	return fmt.Sprintf("%.1f s", *seconds)
}
