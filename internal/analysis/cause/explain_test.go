package cause_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/cause"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	. "github.com/spotchaos/spotchaos/internal/testutil/ruletest"
	"github.com/spotchaos/spotchaos/scenarios"
)

var abrupt = record.Disruption{Method: "abrupt"}

func noGap() record.Header {
	return record.Header{Objectives: scenarios.Objectives{Limits: scenarios.Limits{MaxGap: new(scenarios.Duration)}}}
}

func TestAMissWithNoEvidenceIsUnknown(t *testing.T) {
	s := newScript(t, App{}.On("n1", "n2")+twoNodes, record.Header{}, abrupt, "n1")
	ExpectSaid(t, s.explain(result.EndedTimeout), "error unknown", Says("Deployment/web", "unknown"))
}

func TestTheSchedulersWordsServeWhereTheSnapshotShowsNoObstacle(t *testing.T) {
	s := newScript(t, App{}.On("n1", "n2")+twoNodes, record.Header{}, abrupt, "n1")
	s.replace(0, func(p *snapshot.Pod) {
		p.Unschedulable = "0/9 nodes are available: 1 node(s) were unschedulable, 2 Insufficient example.test/gpu, 6 " +
			"node(s) had untolerated taint(s). preemption: 0/9 nodes are available"
	})
	ExpectSaid(t, s.explain(result.EndedTimeout), "error no-room", Says("2 Insufficient example.test/gpu"))
}

func TestWhatEachAutoscalerSays(t *testing.T) {
	const failed = "Node scale up in zones a associated with this pod failed: "
	for _, c := range []struct{ reason, message, rule, says string }{
		{
			"NotTriggerScaleUp", `pod didn't trigger scale-up: 1 exceeded quota: "cluster-wide", resources: cpu`,
			"autoscaler-limit", "at its limit",
		},
		{
			"FailedScheduling", "Failed to schedule pod, node limits have been exhausted for nodepool", "autoscaler-limit",
			"at its limit",
		},
		{
			"FailedScheduling", "Failed to schedule pod, no instance type has the required offering", "stock-out",
			"more machine types",
		},
		{
			"FailedScaleUp", failed + "GCE out of resources. Pod is at risk of not being scheduled.", "stock-out",
			"more machine types",
		},
		{
			"FailedScaleUp", failed + "GCE quota exceeded. Pod is at risk of not being scheduled.", "stock-out",
			"such as a quota",
		},
	} {
		s := newScript(t, App{}.On("n1", "n2")+twoNodes, record.Header{}, abrupt, "n1")
		s.replace(0, func(p *snapshot.Pod) { p.Unschedulable = "0/2 nodes are available" })
		replacement := snapshot.Ref{Kind: "Pod", Name: s.victims[0].Name + "-new", UID: s.victims[0].UID + "-new"}
		s.add(taken+time.Second, record.Entry{Event: &snapshot.Event{Object: replacement, Reason: c.reason, Message: c.message}})
		ExpectSaid(t, s.explain(result.EndedTimeout), "error "+c.rule, Says(c.says))
	}
}

func TestAWaivedMissIsAWarningWithItsReason(t *testing.T) {
	header := noGap()
	header.Waivers = []scenarios.Waiver{{Subject: scenarios.Subject{Workload: "web"}, Reason: "retired in March"}}
	s := newScript(t, App{}.On("n1")+App{Name: "api"}.On("n1")+twoNodes, header, abrupt, "n1")
	s.replace(time.Second, readyOn("n2"))
	findings := s.explain(result.EndedSettled)
	ExpectSaid(t, findings, "error lone-replica, warning lone-replica", nil)
	if findings[0].Workload != "Deployment/api" || findings[0].Waived != "" || findings[1].Waived != "retired in March" {
		t.Errorf("want api's error first, and only web waived: %+v", findings)
	}
}

func TestADeadNodeIsSplitIntoDetectionAndToleration(t *testing.T) {
	header := record.Header{
		Objectives: scenarios.Objectives{Limits: scenarios.Limits{MaxRecovery: new(scenarios.Duration(2 * time.Minute))}},
	}
	manifests := App{}.On("n1", "n2") + twoNodes
	drill := func(manifests string) []result.Finding {
		s := newScript(t, manifests, header, record.Disruption{Method: "aks", Unnoticed: true}, "n1")
		s.replace(time.Second, readyOn("n2"))
		return s.explain(result.EndedSettled)
	}
	findings := drill(manifests)
	ExpectSaid(t, findings, "error node-unnoticed", Says("did not detect that for 50.0s", "for 5m0s", "tolerationSeconds"))
	if !strings.Contains(Applied(t, manifests, findings[0].FixYAML), "tolerationSeconds: 10") {
		t.Errorf("the patch does not shorten the toleration:\n%s", findings[0].FixYAML)
	}
}

func TestAClosedPortIsNotBlamedForTheErrorsThatAPodSent(t *testing.T) {
	for _, c := range []struct {
		name, url string
		cause     record.Cause
		want      string
	}{
		{"the pod's errors", "service://web.default", record.BadStatus, "error lost-in-shutdown, info dead-endpoint"},
		{"refused connections", "service://web.default", record.Refused, "error dead-endpoint"},
		{"a load balancer's errors", "http://shop.test", record.BadStatus, "error dead-endpoint"},
	} {
		t.Run(c.name, func(t *testing.T) {
			probing := func(s *script) { s.header.Probes = []record.Probe{{Label: c.url, Interval: sec(0.1)}} }
			failing := entry(1, record.Entry{Sample: &record.Sample{Failure: "failed", Cause: c.cause}})
			d := on(spread+served, port(0, record.PortOpen), deadline, failing, failing, failing,
				port(3.5, record.PortClosed), exit(5, 0), ready(6))
			ExpectSaid(t, d.with(shutdown, probing).findings(t), c.want+", info no-readiness, info slow-handover", nil)
		})
	}
}

func TestAPredictionForAProxyTellsAPodsErrorsFromAClosedPort(t *testing.T) {
	throughIngress := func(s *script) {
		s.header.Probes = []record.Probe{{
			Label: "ingress://default/web", Service: "default/web", Interval: sec(0.1),
			Proxy: &record.ProbedProxy{Retries: &record.Retries{}, Timeout: time.Second},
		}}
	}
	for cause, want := range map[record.Cause]string{
		record.BadStatus: "error lost-in-shutdown, info dead-endpoint",
		record.Refused:   "error dead-endpoint",
	} {
		podFails := func(s *script) {
			direct := record.Source{Pod: s.victims[0].UID, Interval: sec(0.1)}
			s.add(taken-sec(0.1), record.Entry{Sample: &record.Sample{Source: direct}})
			for i := range 50 {
				sent := taken + sec(float64(i)/10)
				s.add(sent, record.Entry{Sample: &record.Sample{}})
				s.add(sent, record.Entry{Sample: &record.Sample{Source: direct, Failure: "failed", Cause: cause}})
			}
		}
		d := on(spread+served, port(0, record.PortOpen), deadline, podFails, port(3.5, record.PortClosed), exit(5, 0), ready(6))
		ExpectSaid(t, d.with(shutdown, throughIngress).findings(t), want+", info no-readiness, info slow-handover", nil)
	}
}

func TestLeftoversAreNotedOnce(t *testing.T) {
	dead := func(name string) string {
		pods := App{Name: name, Replicas: 2}.On("n1", "n2", "n2", "n2")
		last := strings.Index(pods, "name: "+name+"-2")
		return pods[:last] + strings.ReplaceAll(pods[last:],
			`phase: Running, conditions: [{type: Ready, status: "True"}]`, "phase: Failed, reason: Terminated")
	}
	s := newScript(t, dead("web")+dead("api")+twoNodes, record.Header{}, abrupt, "n1")
	s.replace(time.Second, readyOn("n2"))
	findings := s.explain(result.EndedSettled)
	if ExpectSaid(t, findings, "info leftover-pods", nil); findings[0].Pods != 4 {
		t.Errorf("counted %d leftovers, want 4", findings[0].Pods)
	}
}

func TestARestartInPlaceIsBlamedOnTheReusedName(t *testing.T) {
	ExpectSaid(t, on(spread, reborn).with(observed).findings(t), "warning node-name-reused",
		Says("restarted in place after ~55.0s", "reused the name n1"))
}

func TestScalingDuringTheRunIsFlagged(t *testing.T) {
	s := newScript(t, App{}.On("n1", "n2")+twoNodes, record.Header{}, abrupt, "n1")
	scaled := *s.index.Workloads.Named("default", "web")
	scaled.Replicas = new(int32(1))
	s.add(taken+time.Second, record.Entry{Change: snapshot.Change{Workload: &scaled}})
	ExpectSaid(t, s.explain(result.EndedSettled), "warning changing", Says("changed during the run"))
}

func TestAWorkloadThatWasDownIsAWarning(t *testing.T) {
	s := newScript(t, strings.ReplaceAll(App{}.On("n1"), `status: "True"`, `status: "False"`)+twoNodes,
		noGap(), abrupt, "n1")
	s.replace(0, func(p *snapshot.Pod) { p.Node, p.Phase = "n2", corev1.PodRunning })
	ExpectSaid(t, s.explain(result.EndedSettled), "warning degraded", Says("already down"))
}

func noMemory(p *snapshot.Pod) {
	p.Unschedulable = "0/9 nodes are available: 9 Insufficient memory. no new claims to deallocate, preemption: " +
		"0/9 nodes are available"
}

// lostFleet takes the 30 pods of each node lost, whose replacements then stay as edit leaves them.
func lostFleet(
	t testing.TB, nodes, lost int, header record.Header, edit func(*snapshot.Pod),
) (*timeline.Timeline, *result.Result) {
	var names []string
	for n := range lost {
		names = append(names, fmt.Sprint("n", n))
	}
	s := newScript(t, fleet(nodes), header, abrupt, names...)
	s.replace(time.Second, edit)
	return s.Timeline, s.end(result.EndedTimeout)
}

func TestOneCauseIsOneFindingEveryTime(t *testing.T) {
	tl, res := lostFleet(t, 4, 2, record.Header{}, noMemory)
	findings := cause.Explain(tl, res)
	if ExpectSaid(t, findings, "error no-room", nil); findings[0].Pods != 60 {
		t.Errorf("the cause hit %d pods, want 60", findings[0].Pods)
	}
	for range 5 {
		if again := cause.Explain(tl, res); !reflect.DeepEqual(findings, again) {
			t.Fatalf("the findings differ between calls:\n%+v\n%+v", findings, again)
		}
	}
}

func BenchmarkExplain3000VictimsOf30000Pods(b *testing.B) {
	for name, edit := range map[string]func(*snapshot.Pod){"recovered": readyOn("n999"), "stranded": noMemory} {
		b.Run(name, func(b *testing.B) {
			tl, res := lostFleet(b, 1000, 100, noGap(), edit)
			for b.Loop() {
				cause.Explain(tl, res)
			}
		})
	}
}
