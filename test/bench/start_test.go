//go:build bench && linux

package bench_test

import (
	"bufio"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
	"github.com/spotchaos/spotchaos/test/bench/internal/replay"
)

// serve returns the variable that leads to a new fleet, over TLS and HTTP/2 as a real API server is reached.
func serve(t *testing.T, nodes int) (fleet *replay.Fleet, env string) {
	t.Cleanup(debug.FreeOSMemory)
	fleet = replay.NewFleet(nodes)
	runtime.GC() // not during a measurement
	server := httptest.NewUnstartedServer(fleet)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	testcluster.Must(t, clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"replay": {Server: server.URL, InsecureSkipTLSVerify: true}},
		Contexts:       map[string]*api.Context{"replay": {Cluster: "replay"}},
		CurrentContext: "replay",
	}, path))
	return fleet, "KUBECONFIG=" + path
}

// cost is what a program took to be ready.
type cost struct{ seconds, cpuSeconds, mebibytes float64 }

func (c cost) String() string {
	return fmt.Sprintf("%.1f s, %.1f s of CPU, %.0f MiB", c.seconds, c.cpuSeconds, c.mebibytes)
}

func costUntil(t *testing.T, p *testcluster.Process, ready <-chan struct{}) cost {
	began := time.Now()
	p.Begin()
	select {
	case <-ready:
	case <-p.Exited():
		t.Fatal("it ended before it was ready")
	}
	c := cost{seconds: time.Since(began).Seconds(), mebibytes: mebibytes(t, p, "VmHWM")}
	p.Kill()
	c.cpuSeconds = (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds()
	return c
}

func informersCost(t *testing.T, env string) cost {
	p := optimised(testcluster.Command(t), "informers").With(env)
	p.Stdout = nil
	output, err := p.StdoutPipe()
	testcluster.Must(t, err)
	ready := make(chan struct{})
	go func() {
		if bufio.NewScanner(output).Scan() {
			close(ready)
		}
	}()
	return costUntil(t, p, ready)
}

// drillCost runs until the cordon arrives: by then a drill has read the cluster, made its plan and begun its recording.
func drillCost(t *testing.T, fleet *replay.Fleet, env string) cost {
	defer fleet.ForgetWrites()
	return costUntil(t, optimised(testcluster.Command(t, "run", "--yes"), "spotchaos").With(env), fleet.Cordons)
}

func medianCost(costs []cost) cost {
	var seconds, cpuSeconds, mebibytes []float64
	for _, c := range costs {
		seconds, cpuSeconds, mebibytes = append(seconds, c.seconds), append(cpuSeconds,
			c.cpuSeconds), append(mebibytes, c.mebibytes)
	}
	return cost{percentile(seconds, 50), percentile(cpuSeconds, 50), percentile(mebibytes, 50)}
}

func measureStart(t *testing.T) (rows []row) {
	var small cost
	t.Run("30000", func(t *testing.T) {
		fleet, env := serve(t, 1000)
		var theirs, ours []cost
		for range 3 {
			theirs, ours = append(theirs, informersCost(t, env)), append(ours, drillCost(t, fleet, env))
		}
		baseline := medianCost(theirs)
		small = medianCost(ours)
		rows = append(rows, row{
			"Ready to act on 1,000 nodes and 30,000 pods", "informers: " + baseline.String(), small.String(),
			"no slower, in a third of the memory", small.seconds <= baseline.seconds && small.mebibytes <= baseline.mebibytes/3,
		})
	})
	t.Run("150000", func(t *testing.T) {
		fleet, env := serve(t, 5000)
		large := medianCost([]cost{drillCost(t, fleet, env), drillCost(t, fleet, env), drillCost(t, fleet, env)})
		slower, larger := large.seconds/small.seconds, large.mebibytes/small.mebibytes
		const linear = 5 * 1.2 // a fifth for noise
		rows = append(rows, row{
			"Memory on 5,000 nodes and 150,000 pods", "the first row",
			fmt.Sprintf("%.0f MiB: %.1f times as much", large.mebibytes, larger),
			"under 400 MiB, and linear (at most 6 times)", large.mebibytes < 400 && larger <= linear,
		}, row{
			"Time on the same", "the first row",
			fmt.Sprintf("%.1f s, %.1f s of CPU: %.1f times as long", large.seconds, large.cpuSeconds, slower),
			"linear (at most 6 times)", slower <= linear,
		})
	})
	return rows
}
