package judge

import (
	"slices"
	"sync"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// A busy kubelet signals a pod late, and reports its exit late. Neither is the application's fault. The times that
// the kubelet writes into the pod's status show when these things really happened, in whole seconds.

const (
	// relistPeriod is how often a kubelet looks for containers that have exited.
	relistPeriod = time.Second
	// promptReport is the latest that a healthy kubelet reports an exit, counted from the status's whole second.
	promptReport = time.Second + relistPeriod
	// clockTolerance is how far a node's clock may seem to be off before its times are not used.
	clockTolerance = time.Second
)

// onOurClock gives the second that a time of the API stands for. It assumes that the cluster's clocks agree.
func (rec *recording) onOurClock(stamp snapshot.Stamp) moment {
	from := rec.Offset(stamp.Time()) - rec.Header.ServerAhead
	return moment{at: from + time.Second/2, earliest: from, latest: from + time.Second}
}

// clockCheck tells whether no time that a lost node's kubelet wrote is impossible on the API server's clock. The check
// reads every pod of the node, and few runs need it, so it is made on first use.
func (rec *recording) clockCheck(node string, lossBegan time.Duration) func() bool {
	return sync.OnceValue(func() bool {
		impossible := func(pod podHistory) bool { return !rec.timesArePossible(pod, lossBegan) }
		return !slices.ContainsFunc(rec.PodsOn(node), impossible)
	})
}

// timesArePossible checks a pod's times against their causes. A container starts after its pod is scheduled, and a
// change in a loss comes after the loss begins and before we see it.
func (rec *recording) timesArePossible(pod podHistory, lossBegan time.Duration) bool {
	for _, c := range pod.Last().Containers {
		if c.StartedAt != 0 && pod.Last().ScheduledAt.Sub(c.StartedAt) > clockTolerance {
			return false
		}
	}
	for i := 1; i < len(pod); i++ {
		was, now := pod[i-1].Object, pod[i].Object
		for _, stamps := range [][2]snapshot.Stamp{{was.ReadySince, now.ReadySince}, {lastFinish(was), lastFinish(now)}} {
			if pod[i].At < lossBegan || stamps[1] == stamps[0] || stamps[1] == 0 {
				continue
			}
			if m := rec.onOurClock(stamps[1]); m.latest+clockTolerance < lossBegan || m.earliest-clockTolerance > pod[i].At {
				return false
			}
		}
	}
	return true
}

func lastFinish(pod *snapshot.Pod) (last snapshot.Stamp) {
	for _, c := range pod.Containers {
		last = max(last, c.FinishedAt)
	}
	return last
}

// finishedAt is when a victim's last container really exited, if the kubelet's report of that came late.
func (rec *recording) finishedAt(v *victim, exited *snapshot.Pod, reported moment) (finished moment, late bool) {
	if lastFinish(exited) == 0 {
		return reported, false
	}
	finished = rec.onOurClock(lastFinish(exited))
	if reported.latest <= finished.earliest+promptReport || !v.loss.clockAgrees() {
		return reported, false
	}
	return finished, true
}

// signalledFrom is the earliest that the kubelet can have begun to stop a victim. Past a deadline, it first turns
// the pod's Ready condition off.
func (rec *recording) signalledFrom(v *victim) time.Duration {
	hasDeadline := rec.firstAct(v.before.UID, v.loss.From, record.Sent, record.Deadline) < never
	unready := v.history.At(v.history.FirstFrom(v.began, func(p *snapshot.Pod) bool { return !p.Ready }))
	if !hasDeadline || unready == nil || unready.Ready || unready.ReadySince == 0 || !v.loss.clockAgrees() {
		return v.disrupted.earliest
	}
	return max(v.disrupted.earliest, rec.onOurClock(unready.ReadySince).earliest)
}
