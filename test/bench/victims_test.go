//go:build bench && linux

package bench_test

import (
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/testutil/faultproxy"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

// witness is a separate watch, which does nothing but stamp.
type witness struct {
	mu             sync.Mutex
	deleted, ready map[string]time.Time
}

func newWitness(w *testcluster.World) *witness {
	seen := &witness{deleted: map[string]time.Time{}, ready: map[string]time.Time{}}
	config := rest.CopyConfig(w.Config)
	config.Dial = (&net.Dialer{}).DialContext // a connection of its own
	pods := follow(w.T.Context(), w.T, kubernetes.NewForConfigOrDie(config), "pods", w.Name)
	when(pods, func(pod *corev1.Pod) bool {
		now, uid := time.Now(), string(pod.UID)
		seen.mu.Lock()
		defer seen.mu.Unlock()
		if pod.DeletionTimestamp != nil && seen.deleted[uid].IsZero() {
			seen.deleted[uid] = now
		}
		if podutils.IsPodReady(pod) && seen.ready[uid].IsZero() {
			seen.ready[uid] = now
		}
		return false
	})
	return seen
}

func (w *witness) readyPods() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.ready)
}

// errors compares each recovery with the witness's, in milliseconds.
func (w *witness) errors(t *testing.T, pods []result.Pod) (all, unmarked []float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pod := range pods {
		if pod.RecoverySeconds == nil || w.deleted[pod.UID].IsZero() || w.ready[pod.Replacement.UID].IsZero() {
			t.Fatalf("the recovery of %s was not seen by both: it is %s", pod.Name, pod.Outcome)
		}
		off := 1000 * math.Abs(*pod.RecoverySeconds-w.ready[pod.Replacement.UID].Sub(w.deleted[pod.UID]).Seconds())
		if all = append(all, off); pod.RecoveryNote == nil || !pod.RecoveryNote.Approximate {
			unmarked = append(unmarked, off)
		}
	}
	return all, unmarked
}

func measureVictims(t *testing.T) []row {
	dir := t.TempDir()
	var timing row
	// The sandbox ends with the subtest, and so takes no CPU from the reports.
	if !t.Run("drill", func(t *testing.T) { timing = measureTiming(t, dir) }) {
		t.FailNow()
	}
	var reports []float64
	for range 5 {
		began := time.Now()
		optimised(testcluster.Command(t, "report", dir), "spotchaos").Expect(0)
		reports = append(reports, time.Since(began).Seconds())
	}
	took := percentile(reports, 50)
	return []row{timing, {"`report` on those 3,000 victims", "", fmt.Sprintf("%.2f s", took), "under 1 s", took < 1}}
}

func measureTiming(t *testing.T, dir string) row {
	const nodes, replicas = 30, 100
	w := testcluster.Own(t, "--unthrottled").NewWorld(t)
	seen := newWitness(w)
	args := []string{"run", "--yes", "-o", "json", "--out", dir}
	for i := range nodes {
		args = append(args, "--node", w.AddNode(fmt.Sprint("taken-", i)))
	}
	for i := range nodes {
		w.ApplyApp(testcluster.App{Name: fmt.Sprint("app-", i), Replicas: replicas})
	}
	testcluster.Await(t, "the pods", func() bool { return seen.readyPods() == nodes*replicas })
	for i := range nodes {
		w.AddNode(fmt.Sprint("spare-", i))
	}
	res := optimised(w.Command(args...), "spotchaos").Expect(0).Result()
	all, unmarked := seen.errors(t, res.Pods)
	if len(all) != nodes*replicas {
		t.Fatalf("there were %d victims", len(all))
	}
	timing := row{
		"Timing error with 3,000 victims", "a separate watch",
		fmt.Sprintf("p50 %.0f ms, p99 %.0f ms", percentile(all, 50), percentile(all, 99)),
		"p99 under 50 ms", percentile(all, 99) < 50,
	}
	if marked := len(all) - len(unmarked); marked > 0 {
		timing.measured += fmt.Sprintf("; %d marked approximate", marked)
		if len(unmarked) > 0 {
			timing.measured += fmt.Sprintf(", and p99 %.0f ms among the rest", percentile(unmarked, 99))
		}
	}
	return timing
}

// measureIdle counts what a drill asks of the API server while a replacement starts.
func measureIdle(t *testing.T) []row {
	const window = 10 * time.Second
	w := testcluster.Own(t).NewWorld(t)
	taken := w.AddNode("taken")
	w.Deploy(testcluster.App{Name: "web"})
	proxy := faultproxy.Start(t, w.Cluster)
	drill := optimised(w.Command("run", "--yes", "--node", taken, "--allow-last-node"), "spotchaos").With(proxy.Env()).
		Begin()
	testcluster.Await(t, "a replacement with nowhere to go", func() bool {
		pods := w.Pods("app=web")
		return len(pods) == 1 && pods[0].Spec.NodeName == ""
	})
	time.Sleep(time.Second) // the Event and the history are written beside the evictions
	before := len(proxy.Requests())
	time.Sleep(window)
	requests := proxy.Requests()[before:]
	testcluster.Must(t, drill.Process.Signal(syscall.SIGINT))
	drill.Expect(3)
	all := len(requests)
	others := slices.DeleteFunc(requests, func(r faultproxy.Request) bool { return r.Resource == "leases" })
	return []row{{
		"API requests in 10 s of waiting", "", fmt.Sprintf("%d for the lease, %d others", all-len(others), len(others)),
		"none but for probes and the lease", len(others) == 0,
	}}
}
