//go:build traces

package forecast

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

var (
	traces   = flag.String("traces", "", "a folder of SkyPilot's spot traces, whose names begin with their cloud")
	replayed = flag.String("replay", "aws_4-node_us-east-1f_v100_1.json", "the one that is played through the sandbox")
)

func TestMain(m *testing.M) { testcluster.Main(m, "--unthrottled") }

func (t *Trace) losses() (count float64) {
	t.eachLoss(func(int, float64, float64) { count++ })
	return count
}

func TestTheRangeOfTheFirstHalfHoldsTheSecond(t *testing.T) {
	paths, held := must(filepath.Glob(filepath.Join(*traces, "aws*.json"))), 0
	for _, path := range paths {
		first, second := must(ReadTrace(path)), must(ReadTrace(path))
		half := len(first.Data) / 2
		first.Data, second.Data = first.Data[:half], second.Data[half:2*half]
		months := newMonths(first.rate(float64(half)*first.Metadata.GapSeconds), 1)
		low, high := rangeOf(months.downtimes([]event{{first.losses(), 1}}), first.losses())
		t.Logf("%s: %g losses, so %g to %g; then came %g", filepath.Base(path), first.losses(), low, high, second.losses())
		held += either(second.losses() >= low && second.losses() <= high, 1, 0)
	}
	if t.Logf("the range held in %d of %d", held, len(paths)); held == 0 || 4*held < 3*len(paths) {
		t.Error("want three quarters")
	}
}

// replay keeps four spot nodes. It measures the downtime from the EndpointSlices, with none of the product's code.
type replay struct {
	*testcluster.World
	apps     []testcluster.App
	nodes    []string
	added    int
	downtime map[string]float64
}

func (r *replay) addNodes(count int) {
	for range count {
		r.added++
		r.nodes = append(r.nodes, r.AddNode(fmt.Sprint(r.added)))
	}
}

func (r *replay) removeNodes(names []string) {
	for _, name := range names {
		testcluster.Must(r.T, r.Client.CoreV1().Nodes().Delete(r.T.Context(), name, metav1.DeleteOptions{}))
	}
	r.nodes = r.nodes[len(names):]
}

// lose preempts the first nodes, and measures until every Service is whole.
func (r *replay) lose(count int) {
	lost := slices.Clone(r.nodes[:count])
	r.addNodes(count)
	for _, name := range lost {
		r.Annotate(name, "sandbox.spotchaos.io/action", "preempt")
	}
	for began, last, whole := time.Now(), time.Now(), false; !whole; time.Sleep(40 * time.Millisecond) {
		ready, onLost := map[string]float64{}, map[string]float64{}
		for _, slice := range must(r.Client.DiscoveryV1().EndpointSlices(r.Name).List(r.T.Context(), metav1.ListOptions{})).Items {
			for _, endpoint := range slice.Endpoints {
				if service := slice.Labels["kubernetes.io/service-name"]; *endpoint.Conditions.Ready {
					ready[service]++
					onLost[service] += either(slices.Contains(lost, *endpoint.NodeName), 1.0, 0)
				}
			}
		}
		elapsed := time.Since(last).Seconds()
		last, whole = time.Now(), true
		for _, app := range r.apps {
			dead := either(strings.Contains(app.Behaviour, "close-port=0s"), onLost[app.Name], 0)
			r.downtime[app.Name] += elapsed * either(ready[app.Name] == 0, 1, dead/ready[app.Name])
			whole = whole && ready[app.Name] == float64(app.Replicas) && onLost[app.Name] == 0
		}
		if time.Since(began) > 2*time.Minute {
			r.T.Fatal("the Services did not recover")
		}
	}
	r.removeNodes(lost)
	failed := metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodFailed)}
	testcluster.Must(r.T, r.Client.CoreV1().Pods(r.Name).DeleteCollection(r.T.Context(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, failed))
}

// The forecast is made first, from the trace and one drill. The quiet time between the losses is left out.
func TestAReplayedTraceCostsWhatWasForecast(t *testing.T) {
	const losses, nodes, copies = 32, 4, 3
	trace := must(ReadTrace(filepath.Join(*traces, *replayed)))
	var shares []float64
	var end int
	trace.eachLoss(func(step int, had, lost float64) {
		if len(shares) < losses {
			shares, end = append(shares, lost/had), step
		}
	})
	if trace.Data = trace.Data[:end+1]; len(shares) < losses {
		t.Fatalf("the trace has only %d losses", len(shares))
	}
	kinds := []testcluster.App{
		{Name: "lone", Replicas: 1, Behaviour: "start=5s"},
		{Name: "pair", Replicas: 2, Apart: true, Behaviour: "start=2s close-port=0s stop=3s"},
		{Name: "stateful", Kind: "StatefulSet", Replicas: 1, Behaviour: "start=3s stop=2s"},
	}
	r := &replay{World: testcluster.NewWorld(t), downtime: map[string]float64{}}
	for i := range copies * len(kinds) {
		app := kinds[i%len(kinds)]
		app.Name, app.Service = fmt.Sprint(app.Name, "-", i), true
		r.apps = append(r.apps, app)
	}
	r.addNodes(nodes)
	r.Deploy(r.apps...)
	r.addNodes(nodes)
	r.Drill(1, "--method", "gke", "--node", strings.Join(r.nodes[:nodes], ","))
	r.removeNodes(r.nodes[:nodes])

	var f Forecast
	command := r.Command("forecast", "-o", "json", "--boot", "0", "--trace", saved(t, string(must(json.Marshal(trace)))))
	testcluster.Must(t, json.Unmarshal([]byte(command.Expect(0).Out()), &f))
	random := rand.New(rand.NewPCG(1, 1))
	for _, share := range shares {
		random.Shuffle(nodes, func(i, j int) { r.nodes[i], r.nodes[j] = r.nodes[j], r.nodes[i] })
		r.lose(int(share*nodes + random.Float64()))
	}
	for _, kind := range kinds {
		var forecast, measured float64
		for _, s := range f.Services {
			if strings.HasPrefix(s.Name, kind.Name) {
				forecast += *s.Downtime.Expected * float64(len(trace.Data)) * trace.Metadata.GapSeconds / month
				measured += r.downtime[s.Name]
			}
		}
		off := measured/forecast - 1
		if t.Logf("%s: %.0f s forecast, %.0f s measured: %+.0f%%", kind.Name, forecast, measured, 100*off); !(math.Abs(off) <= 0.2) {
			t.Error("want at most 20%")
		}
	}
}
