package judge_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/judge"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// lagging evicts old-0 at 1 s. Its replacement is made at once and is ready at 4 s; the watch shows all that late.
func lagging(lag float64, observed bool) *script {
	s := newScript(replicaSet, 1, 1)
	s.take(observed)
	if !observed {
		s.act(1, record.Evict, "old-0", record.Sent)
		s.act(1.01, record.Evict, "old-0", record.Done)
	}
	s.pod(1.01+lag, "old-0", true, func(p *snapshot.Pod) { p.Deleting = true })
	s.pod(1.02+lag, "new", false, func(p *snapshot.Pod) {
		*p = s.pods["kept-0"]
		p.UID, p.Name, p.Phase, p.Ready, p.Created = "new", "new", corev1.PodPending, false,
			snapshot.StampOf(epoch.Add(time.Second))
	})
	s.pod(4.01+lag, "new", false, func(p *snapshot.Pod) {
		p.Phase, p.Ready, p.ReadySince = corev1.PodRunning, true, snapshot.StampOf(epoch.Add(4*time.Second))
	})
	return s
}

func TestAWatchThatLagsMakesMeasurementsApproximate(t *testing.T) {
	for _, c := range []struct {
		lag         float64
		observed    bool
		recovery    string
		approximate bool
	}{
		{lag: 0.04, recovery: "3.04"},
		{lag: 0.1, recovery: "3.1", approximate: true}, // the lag is over by its end, but the reply may have been late too
		{lag: 20, recovery: "3.49", approximate: true}, // by the API's time, and not the 23 s between the stamps
		{lag: 0.04, observed: true, recovery: "3"},
		{lag: 20, observed: true, recovery: "3", approximate: true}, // both ends are late alike
	} {
		s := lagging(c.lag, c.observed)
		s.end(30, result.EndedSettled)
		res := s.judge()
		pod, name := res.Pods[0], fmt.Sprintf("%+v: ", c)
		expect(t, name+"recovery", show(pod.RecoverySeconds), c.recovery)
		expect(t, name+"approximate", pod.RecoveryNote != nil && pod.RecoveryNote.Approximate, c.approximate)
		expect(t, name+"blind times are listed", len(res.Blind) > 0, c.approximate)
		expect(t, name+"verdict", res.Verdict, result.Pass)
	}
}

func TestALagMayGoOnUnseenForAsLongAsPodsKeepChanging(t *testing.T) {
	// The lag of 0.5 s would be over at 2.5 s. The replacement is shown Ready at 4.5 s.
	for pause, want := range map[float64]string{0.6: "2.5", 1.5: "3.5"} {
		s := lagging(0.5, false)
		for now := 1.52 + pause; now < 4.5; now += pause {
			s.pod(now, "kept-0", false, func(p *snapshot.Pod) { p.Reason = fmt.Sprint(now) })
		}
		s.end(30, result.EndedSettled)
		expect(t, fmt.Sprint("lower bound with pauses of ", pause), show(s.judge().Pods[0].RecoveryNote.AtLeastSeconds), want)
	}
}

func TestAnEvictionThatGotNoAnswerMayHaveBegunTheRecovery(t *testing.T) {
	for first, longest := range map[record.ActState]string{record.Failed: "62", record.Blocked: "13"} {
		s := newScript(replicaSet, 1, 1)
		s.take(false)
		s.act(1, record.Evict, "old-0", record.Sent)
		s.act(16, record.Evict, "old-0", first)
		s.act(50, record.Evict, "old-0", record.Sent)
		s.act(51, record.Evict, "old-0", record.Done)
		s.pod(60, "old-0", true, func(p *snapshot.Pod) { p.Deleting = true })
		s.pod(63, "new", false, func(p *snapshot.Pod) {
			*p = s.pods["kept-0"]
			p.UID, p.Name = "new", "new"
		})
		s.end(100, result.EndedSettled)
		expect(t, string(first), show(s.judge().Pods[0].RecoveryNote.AtMostSeconds), longest)
	}
}

func TestATimeoutProvesNoFailureWhileTheWatchLags(t *testing.T) {
	for _, lag := range []float64{28, 60} { // the eviction is shown in time, and is not
		s := lagging(lag, false)
		s.end(30, result.EndedTimeout)
		expect(t, fmt.Sprint("verdict at a lag of ", lag), s.judge().Verdict, result.Inconclusive)
	}
}

func TestALagIsNoGapToAbortFor(t *testing.T) {
	s := newScript(replicaSet, 1, 0)
	s.header.Abort.Gap = limit(10)
	s.take(false)
	s.evict(1, "old-0")
	s.lag(20, 20)
	abortAt := func(now float64) string {
		s.add(now, record.Entry{})
		return judge.Judge(timeline.Of(s.recording())).Abort
	}
	expect(t, "aborted 2 s after the gap was shown", abortAt(23) != "", false)
	expect(t, "aborted 11 s after", abortAt(32) != "", true)
}

func TestWholeSecondsMakeNoGapWhereTheOrderShowsNone(t *testing.T) {
	s := newScript(replicaSet, 2, 0)
	s.take(false)
	s.evict(1, "old-0")
	s.replace(1.1, 4, "new-0") // read as 4.5
	s.evict(4.2, "old-1")
	s.replace(4.3, 7, "new-1")
	s.lag(5, 5)
	s.end(40, result.EndedSettled)
	res := s.judge()
	expect(t, "gap", show(res.Services[0].GapSeconds), "0")
	expect(t, "lowest", res.Services[0].MinReady, 1)
	expect(t, "verdict", res.Verdict, result.Pass)
}

// shutDown stops old-0 as method gke does. It closes its port and exits at 2 s, and its replacement is ready at 5 s.
func shutDown(survivors int) *script {
	s := newScript(replicaSet, 1, survivors)
	s.add(1, record.Entry{
		Disruption: &record.Disruption{
			Step: 1, Method: "gke", Shutdown: true, Nodes: []types.UID{"n1"}, Victims: []types.UID{"old-0"},
		},
	})
	s.add(0.5, record.Entry{Port: &record.Port{Pod: "old-0", Port: 8080, State: record.PortOpen}})
	s.add(1, record.Entry{
		Act: &record.Act{
			Verb: record.Deadline, Object: snapshot.Ref{UID: "old-0"}, State: record.Sent, Grace: new(15 * time.Second),
		},
	})
	s.act(1, record.Deadline, "old-0", record.Done)
	s.pod(1, "old-0", false, func(p *snapshot.Pod) {
		p.Ready, p.Annotations = false, map[string]string{snapshot.DeadlineMark: "{}"}
	})
	s.add(2, record.Entry{Port: &record.Port{Pod: "old-0", Port: 8080, State: record.PortClosed}})
	s.exit(2, "old-0", corev1.PodFailed, 0)
	s.replace(2.1, 5, "new")
	return s
}

func TestAnExitThatIsShownLateIsNoKill(t *testing.T) {
	s := shutDown(1)
	s.act(16, record.Remove, "old-0", record.Sent)
	s.lag(20, 20)
	s.end(90, result.EndedSettled)
	res := s.judge()
	expect(t, "exit", res.Pods[0].Exit, result.ExitUnknown)
	expect(t, "verdict", res.Verdict, result.Inconclusive)
}

func TestAnExitThatIsShownLateHidesNoGap(t *testing.T) {
	s := shutDown(0)
	s.header.Objectives.MaxDeadEndpoint = limit(60)
	s.lag(5, 0)
	s.end(40, result.EndedSettled)
	expect(t, "verdict", s.judge().Verdict, result.Inconclusive)
}
