package judge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// shutDownUntil emulates a shutdown of old-0 from 1 s. Its port closes at once, and it exits at a time.
func (s *script) shutDownUntil(exit float64) {
	s.closePortInShutdown()
	s.exit(exit, "old-0", corev1.PodFailed, 0)
	s.replace(exit+0.1, exit+2, "new")
	s.end(exit+5, result.EndedSettled)
}

func (s *script) closePortInShutdown() {
	s.add(1, record.Entry{Disruption: &record.Disruption{
		Step: 1, Method: "gke", Nodes: []types.UID{"n1"}, Victims: []types.UID{"old-0"}, Shutdown: true,
	}})
	s.add(0.5, record.Entry{Port: &record.Port{Pod: "old-0", Port: 8080, State: record.PortOpen}})
	s.act(1, record.Deadline, "old-0", record.Sent)
	s.act(1, record.Deadline, "old-0", record.Done)
	s.pod(1, "old-0", false, func(p *snapshot.Pod) {
		p.Ready, p.Annotations = false, map[string]string{snapshot.DeadlineMark: "run"}
	})
	s.add(1.1, record.Entry{Port: &record.Port{Pod: "old-0", Port: 8080, State: record.PortClosed}})
}

func predictionOf(p result.Probe) string {
	switch {
	case p.PredictedFailed == nil:
		return "none"
	case p.PredictedFailedAtLeast != nil:
		return fmt.Sprint(*p.PredictedFailedAtLeast, " to ", *p.PredictedFailed)
	}
	return fmt.Sprint(*p.PredictedFailed)
}

// The pod exits at 4.5 s. In a real shutdown, it stays in its Service until the kubelet reports that.
func TestALateReportOfAnExitCostsAsMuchAsOneRelist(t *testing.T) {
	for reported, want := range map[float64]string{4.6: "19", 5.5: "24", 6.1: "24", 12: "24"} {
		s := newScript(replicaSet, 1, 1).withDefaultProbe()
		s.closePortInShutdown()
		s.pod(reported, "old-0", false, func(p *snapshot.Pod) {
			p.Phase, p.Containers = corev1.PodFailed, []snapshot.Container{
				{Name: "main", State: snapshot.Terminated, FinishedAt: snapshot.StampOf(epoch.Add(at(4)))},
			}
		})
		s.replace(reported+0.1, 14, "new")
		s.end(17, result.EndedSettled)
		s.ask("old-0", reported, failsBetween(1.05, reported, refused))
		s.ask("", 17, alwaysAnswers)
		expect(t, fmt.Sprint("the prediction for a report at ", reported), predictionOf(s.judge().Probes[0]), want)
	}
}

func TestRequestsThatHadNoPortForwardLongBeforeTheExitPredictNothing(t *testing.T) {
	s := newScript(replicaSet, 1, 1).withDefaultProbe()
	s.shutDownUntil(11)
	s.ask("old-0", 11, failsBetween(4, 11, record.Sample{Failure: record.NotSent, Unsure: true, Latency: 5 * time.Second}))
	s.ask("", 16, alwaysAnswers)
	expect(t, "the prediction for the last two seconds", predictionOf(s.judge().Probes[0]), "11")
}

func TestAProxyHidesTheFailuresThatItRetries(t *testing.T) {
	unavailable := record.Sample{Failure: "status 503", Cause: record.BadStatus}
	lateReset := record.Sample{Failure: "connection reset", Cause: record.Reset, Latency: 2500 * time.Millisecond}
	on := func(failures ...string) *record.Retries { return &record.Retries{On: failures} }
	for name, c := range map[string]struct {
		retries      *record.Retries
		kept         int
		failure      record.Sample
		reallyFailed float64
		want         string
		verdict      result.Verdict
	}{
		"retries nothing":                 {on(), 1, refused, 0, "51", result.Fail},
		"retries this failure":            {on("unreachable", "refused"), 1, refused, 0, "0", result.Pass},
		"retries another failure":         {on("unreachable", "refused"), 1, unavailable, 0, "50", result.Fail},
		"retries a range of statuses":     {on("unreachable", "refused", "500-599"), 1, unavailable, 0, "0", result.Pass},
		"retries too late":                {on("unreachable", "refused", "reset"), 1, lateReset, 0, "50", result.Fail},
		"waits for a pod that has gone":   {on("refused"), 1, refused, 0, "2", result.Fail},
		"has no other pod":                {on("unreachable", "refused"), 0, refused, 0, "102", result.Fail},
		"is not known":                    {nil, 1, refused, 0, "0 to 51", result.Inconclusive},
		"is not known, but seen to fail":  {nil, 1, refused, 0.3, "3 to 51", result.Fail},
		"is said to retry, but does not":  {on("unreachable", "refused"), 1, refused, 0.3, "3", result.Fail},
		"fails requests that are counted": {on(), 1, refused, 0.3, "51", result.Fail},
	} {
		s := newScript(replicaSet, 1, c.kept)
		s.header.Probes = []record.Probe{{
			Label: "ingress://shop/web", Service: "shop/service", Interval: tenASecond,
			Proxy: &record.ProbedProxy{Retries: c.retries, Timeout: 2 * time.Second},
		}}
		s.shutDownUntil(11)
		s.ask("old-0", 11, failsBetween(1.05, 11, c.failure))
		s.ask("", 16, failsBetween(1.05, 1.05+c.reallyFailed, unavailable))
		res := s.judge()
		expect(t, "the prediction for a proxy that "+name, predictionOf(res.Probes[0]), c.want)
		expect(t, "the verdict for a proxy that "+name, res.Verdict, c.verdict)
	}
}

func TestAFrontDoorPassesOnlyIfNothingBehindItWouldFail(t *testing.T) {
	front := record.Probe{Label: "https://shop.test", Interval: tenASecond}
	for name, c := range map[string]struct {
		version int
		probed  bool
		covers  []string
		direct  func(float64) record.Sample
		want    string
		verdict result.Verdict
	}{
		"loses nothing":        {3, true, nil, alwaysAnswers, "0", result.Pass},
		"loses requests":       {3, true, nil, failsBetween(1.1, 2, refused), "none", result.Fail},
		"has no probe":         {3, false, nil, nil, "none", result.Inconclusive},
		"is not behind it":     {3, false, []string{"shop/other"}, nil, "0", result.Pass},
		"is in an old release": {2, false, nil, nil, "none", result.Pass},
	} {
		s := newScript(replicaSet, 1, 1)
		s.header.Version, s.header.Cluster.Simulated, front.Covers = c.version, true, c.covers
		if c.probed {
			s.withDefaultProbe().ask("old-0", 2, c.direct)
			s.ask("", 7, alwaysAnswers)
		}
		for i := range 70 {
			s.add(float64(i)/10, record.Entry{Sample: &record.Sample{Source: record.Source{Probe: len(s.header.Probes)}}})
		}
		s.header.Probes = append(s.header.Probes, front)
		s.shutDownUntil(2)
		res := s.judge()
		p := res.Probes[len(res.Probes)-1]
		expect(t, "the prediction if the backend "+name, predictionOf(p), c.want)
		expect(t, "the verdict if the backend "+name, res.Verdict, c.verdict)
		expect(t, "the reason names a backend that "+name, strings.Contains(p.NoPrediction, "shop/service"),
			c.want == "none" && c.version == 3)
	}
}
