//go:build integration

package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/testutil/reporttest"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

func (m monitoring) scenario(probe, abort string) string {
	return writeTemp(m.t, "scenario.yaml", fmt.Sprintf(`
apiVersion: spotchaos.io/v1
kind: Scenario
name: promql
steps: [{take: {}}]
probes: [{name: scraped, promql: {url: %[1]q, query: %[2]q}}]
abort: {promql: {url: %[1]q, query: %[3]q}}
`, m.prometheus, probe, abort))
}

func TestPrometheusAnswersAProbeAndTakesTheDrillsMetrics(t *testing.T) {
	w := testcluster.NewWorld(t)
	m := startMonitoring(t)
	deployWeb(w, "")
	m.await("up == 1")
	res := w.Drill(0, m.scenario("count(up) > 0", "up < 0"), "--pushgateway", m.pushgateway, "--cluster-name", "prod")
	if probe := res.Probes[0]; probe.Sent == 0 || probe.Failed > 0 {
		t.Errorf("the probe: %+v", probe)
	}
	m.await(fmt.Sprintf(
		`spotchaos_workload_recovery_seconds{cluster="prod",scenario="promql",workload="Deployment/web"} == %g`,
		*res.Workloads[0].RecoverySeconds))
}

func TestAnAlertInPrometheusAbortsADrill(t *testing.T) {
	w := testcluster.NewWorld(t)
	m := startMonitoring(t)
	node := w.AddNode("a")
	w.Deploy(testcluster.App{Name: "web"})
	m.await("up == 1")
	// The replacement has no node to go to, so only the alert can end the drill.
	drill := w.StartDrill(m.scenario("count(up) > 0", `ALERTS{alertname="SpotchaosDrillFailed"}`), "--allow-last-node")
	drill.AwaitLog("cordoned")
	m.push(reporttest.Failing())
	if res := drill.Expect(1).Result(); res.Ended != result.EndedAborted ||
		!strings.Contains(strings.ToLower(res.Reason), "abort") {
		t.Errorf("%s: %s", res.Ended, res.Reason)
	}
	if w.Node(node).Spec.Unschedulable {
		t.Error("the node was not given back")
	}
}
