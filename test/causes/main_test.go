//go:build long

// Package causes provokes each cause of harm in the sandbox, and holds the built program to naming it and fixing it.
package causes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/runfolder"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m, "--unthrottled") }

type app = testcluster.App

const (
	passes      = 0
	fails       = 1
	interrupted = 3
)

type world struct{ *testcluster.World }

func newWorld(t *testing.T) world { return world{testcluster.NewWorld(t)} }

func (w world) addNodes(names ...string) {
	for _, name := range names {
		w.AddNode(name)
	}
}

func (w world) addOnDemandNode(short string) {
	labels := map[string]string{testcluster.WorldLabel: w.Name}
	w.CreateNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.Name + "-" + short, Labels: labels}})
}

// deployOnOne puts all pods of the apps on the node "a", and then adds an empty "b".
func (w world) deployOnOne(apps ...app) (node string) {
	node = w.AddNode("a")
	w.Deploy(apps...)
	w.AddNode("b")
	return node
}

// addPool returns once its one first node is ready.
func (w world) addPool(short, data string) {
	w.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: $WORLD-%s, namespace: kube-system, labels: {sandbox.spotchaos.io/pool: "true"}}
data: {size: "1", %s}`, short, data))
	testcluster.Await(w.T, "the pool's node", func() bool {
		node, err := w.Client.CoreV1().Nodes().Get(w.T.Context(), w.Name+"-"+short+"-1", metav1.GetOptions{})
		return err == nil && len(node.Status.Conditions) > 0 && len(node.Spec.Taints) == 0
	})
}

const (
	spotPool     = `labels: "cloud.google.com/gke-spot=true, ` + testcluster.WorldLabel + `=$WORLD", `
	onDemandPool = `labels: "` + testcluster.WorldLabel + `=$WORLD", `
)

// drill takes the node of an app's first running pod.
func (w world) drill(code int, app string, args ...string) *result.Result {
	w.T.Helper()
	return w.Drill(code, append([]string{"--node", w.nodeOf(app)}, args...)...)
}

// stuck is a drill in which a pod will not recover. No timeout would hold on a loaded machine,
// so it is interrupted once its recording blames the rule.
func (w world) stuck(rule, app string, args ...string) *result.Result {
	w.T.Helper()
	run := w.StartDrill(append([]string{"--node", w.nodeOf(app), "--max-recovery=1s"}, args...)...)
	var latest *result.Result
	defer func() {
		if w.T.Failed() && latest != nil {
			w.T.Logf("waiting for %s, the last result was\n%s", rule, dump(latest))
		}
	}()
	const steady = 3 // readings in a row, since a phase that has only begun can gain and lose the blame
	streak := 0
	testcluster.Await(w.T, "the rule "+rule, func() bool {
		time.Sleep(400 * time.Millisecond)       // judging afresh is dear
		latest, _ = runfolder.Load(run.RunDir()) // it fails until the run has begun
		if latest != nil && latest.Ended != result.EndedCutOff {
			w.T.Fatalf("the run ended by itself: %s", latest.Reason)
		}
		if streak++; latest == nil || !slices.ContainsFunc(latest.Findings, func(f result.Finding) bool {
			return f.Rule == rule && f.Severity == result.Error
		}) {
			streak = 0
		}
		return streak == steady
	})
	testcluster.Must(w.T, run.Process.Signal(os.Interrupt))
	res := run.Expect(interrupted).Result()
	if res.Verdict != result.Fail {
		w.T.Errorf("the verdict is %s, want fail", res.Verdict)
	}
	// On a busy computer, a workload that does recover can miss so short a limit with no cause of its own.
	res.Findings = slices.DeleteFunc(res.Findings, func(f result.Finding) bool {
		return f.Rule == "unknown" && slices.ContainsFunc(res.Workloads, func(measured result.Workload) bool {
			return measured.Kind+"/"+measured.Name == f.Workload && measured.RecoverySeconds != nil
		})
	})
	return res
}

func (w world) nodeOf(app string) string {
	w.T.Helper()
	for _, pod := range w.Pods("app=" + app) {
		if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
			return pod.Spec.NodeName
		}
	}
	w.T.Fatalf("%s has no running pod", app)
	return ""
}

// foresees holds the plan for a drill to saying these things.
func (w world) foresees(args []string, phrases ...string) {
	w.T.Helper()
	plan := w.Command(append([]string{"run", "--dry-run"}, args...)...).Expect(passes).Out()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(plan), " "), phrase) {
			w.T.Errorf("the plan does not say %q:\n%s", phrase, plan)
		}
	}
}

func dump(res *result.Result) []byte {
	text, _ := json.MarshalIndent([]any{res.Misses, res.Findings, res.Pods}, "", " ")
	return text
}

// names returns the finding of a rule, which must have this severity and hold the phrases.
// No miss may be left unexplained.
func (w world) names(res *result.Result, severity result.Severity, rule string, phrases ...string) result.Finding {
	w.T.Helper()
	i := slices.IndexFunc(res.Findings, func(f result.Finding) bool { return f.Rule == rule && f.Severity == severity })
	if i < 0 {
		w.T.Fatalf("no %s of the rule %s in\n%s", severity, rule, dump(res))
	}
	f := res.Findings[i]
	said := strings.Join(append([]string{f.Message, f.Fix}, f.Evidence...), "\n")
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			w.T.Errorf("%s does not say %q:\n%s", rule, phrase, said)
		}
	}
	w.T.Logf("%s: %s", rule, said)
	w.omits(res, "unknown")
	return f
}

func (w world) omits(res *result.Result, rules ...string) {
	w.T.Helper()
	for _, f := range res.Findings {
		if slices.Contains(rules, f.Rule) {
			w.T.Errorf("%s should not be blamed:\n%s", f.Rule, dump(res))
		}
	}
}

func (w world) isHealthy(res *result.Result) {
	w.T.Helper()
	if slices.ContainsFunc(res.Findings, func(f result.Finding) bool { return f.Severity != result.Info }) {
		w.T.Errorf("want no error or warning:\n%s", dump(res))
	}
}

// applyFix does what the command in the fix's first line would.
func (w world) applyFix(f result.Finding) {
	w.T.Helper()
	var object unstructured.Unstructured
	testcluster.Must(w.T, yaml.Unmarshal([]byte(f.FixYAML), &object.Object))
	target := strings.ToLower(object.GetKind()) + " " + object.GetName() +
		strings.TrimSuffix(" -n "+object.GetNamespace(), " -n ")
	switch command, _, _ := strings.Cut(f.FixYAML, "\n"); command {
	case "# kubectl apply -f fix.yaml":
		w.Apply(f.FixYAML)
	case "# kubectl patch " + target + " --patch-file fix.yaml":
		patch, err := object.MarshalJSON()
		testcluster.Must(w.T, err)
		_, err = w.ResourceOf(&object).Patch(w.T.Context(), object.GetName(), types.StrategicMergePatchType, patch,
			metav1.PatchOptions{FieldValidation: "Strict"})
		testcluster.Must(w.T, err)
	default:
		w.T.Fatalf("the fix of %s begins with %q", f.Rule, command)
	}
}

// fix applies a fix, and waits until a Deployment has rolled out with all its pods ready.
func (w world) fix(f result.Finding, deployment string) {
	w.T.Helper()
	w.applyFix(f)
	var replicas int32
	testcluster.Await(w.T, "the rollout of "+deployment, func() bool {
		d, err := w.Client.AppsV1().Deployments(w.Name).Get(w.T.Context(), deployment, metav1.GetOptions{})
		testcluster.Must(w.T, err)
		replicas = *cmp.Or(d.Spec.Replicas, new(int32))
		live := slices.DeleteFunc(w.Pods("app="+deployment), func(pod corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		})
		s := d.Status
		return s.ObservedGeneration == d.Generation && s.UpdatedReplicas == replicas && s.ReadyReplicas == replicas &&
			len(live) == int(replicas)
	})
	w.AwaitReady(deployment, int(replicas))
}
