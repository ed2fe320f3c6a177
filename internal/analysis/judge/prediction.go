package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

// prediction is what a probe would have lost in the real event, which the drill only emulated.
type prediction struct {
	lost lostRequests
	// unsure counts the requests whose fate is not known.
	unsure float64
	// alsoSent counts the requests of a time that was modelled, and not waited for.
	alsoSent int
	// impossible says why there is no prediction.
	impossible string
}

func (p *prediction) known() bool { return p != nil && p.impossible == "" }

// kubeProxyDelay is how long a pod still gets requests after it has left its Service.
// docs/internals/accuracy.md has the measurement.
const kubeProxyDelay = 250 * time.Millisecond

// predict returns nil unless a cloud's preemption was emulated, and the probe can show what that would cost.
func (rec *recording) predict(
	p *probe, direct []timeline.Requests, emulated emulation, firstExit time.Duration,
) *prediction {
	switch {
	case !emulated.ofPreemption:
		return nil
	case !emulated.keepsEndpoints:
		// The drill did what the real event does.
		return &prediction{lost: slices.Concat(p.real, p.unmet.lost), impossible: p.unmet.unknown}
	case p.service == nil:
		return nil
	}
	m := rec.newShutdownModel(p)
	m.firstExit = firstExit
	m.lost, m.impossible = slices.Clone(p.unmet.lost), p.unmet.unknown
	for _, v := range m.stopping {
		m.addDirect(v, directTo(v, direct))
	}
	for _, disruption := range rec.Disruptions {
		m.addDeadNodes(disruption.Value.Step)
	}
	var met, ofOthers lostRequests
	for _, l := range p.real {
		if m.metWhileCatchingUp(l) {
			met = append(met, l)
		} else if l.weight *= m.shareOfOthers(l.at); l.weight > 0 {
			ofOthers = append(ofOthers, l)
		}
	}
	m.lost = slices.Concat(ofOthers, withEvidence(m.lost, met))
	return &m.prediction
}

// shutdownModel puts a Service's victims back among its endpoints, for as long as they would really have stayed.
type shutdownModel struct {
	*recording
	prediction
	probe *probe
	// stopping holds the victims of an emulated shutdown, and leaves says when each would have left the Service.
	stopping []*victim
	leaves   map[*victim]time.Duration
	// stayed counts them over time, and others counts the other ready endpoints.
	stayed, others stepCounts
	// firstExit is that of the victims of all Services.
	firstExit time.Duration
}

func (rec *recording) newShutdownModel(p *probe) *shutdownModel {
	m := &shutdownModel{recording: rec, probe: p, leaves: map[*victim]time.Duration{}}
	var stayed, others []spans
	for _, member := range p.service.members {
		v := member.victim
		if v == nil || !v.inShutdown || !v.disrupted.happened() || !member.seen.Contains(v.began) {
			others = append(others, member.seen)
			continue
		}
		leaves := min(v.stop.finished.at, rec.leftByItself(p.service.Service, v.victim), rec.Now)
		m.stopping = append(m.stopping, v.victim)
		m.leaves[v.victim] = leaves
		stayed = append(stayed, timeline.Union(span{From: v.disrupted.at, To: leaves}))
		others = append(others, member.seen.Within(span{From: always, To: v.disrupted.at}))
	}
	m.stayed, m.others = overlap(stayed), overlap(others)
	return m
}

// shareOfOthers is the share of a Service's requests that would not have gone to a stopping pod.
func (m *shutdownModel) shareOfOthers(at time.Duration) float64 {
	stayed, others := m.stayed.at(at), m.others.at(at)
	switch {
	case at < m.probe.from && len(m.stopping) > 0:
		return 0 // It was in flight on a victim, and the direct requests count those.
	case stayed == 0:
		return 1
	}
	return float64(others) / float64(stayed+others)
}

// shareOf is the share of a Service's requests that would have gone to one stopping pod.
func (m *shutdownModel) shareOf(v *victim, at time.Duration) float64 {
	at = min(at, m.leaves[v]-1)
	return 1 / float64(max(m.stayed.at(at)+m.others.at(at), 1))
}

func (m *shutdownModel) chanceAt(at time.Duration) retryChance {
	return retryChance{stopping: max(m.stayed.at(at), 1), others: m.others.at(at)}
}

// addDirect scales the failures of the requests that went straight to one stopping pod.
func (m *shutdownModel) addDirect(v *victim, direct []timeline.Requests) {
	if !answeredBefore(v, direct) {
		// Where a Service's ports lead to different pods, this pod may not have the probe's port.
		if len(direct) > 0 || m.probe.service.port == "" || m.probe.AtMostOnce {
			m.impossible = whyNoDirect(v, direct, m.probe.Probe)
		}
		return
	}
	leaves, exited := m.leaves[v], v.stop.finished.at
	closed, metExit := false, m.metSimulatedExit(direct)
	var counted []timeline.Requests
	var unsure float64
	for _, r := range direct {
		inFlightAtKill := v.stop.inferred && r.At < exited && exited < r.At+r.Latency
		endsAfterExit := exited-promptReport < r.At+r.Latency
		if r.Failure == record.NotSent {
			endsAfterExit = exited-promptReport < r.At // It spent its time with us, and not on the pod.
		}
		switch {
		case r.At >= leaves || r.Last+r.Latency < v.disrupted.at:
			continue
		case r.Unsure && (closed || endsAfterExit): // A port-forward cannot reach a pod that has stopped.
			r.Unsure, r.Cause, r.Failure = false, record.Refused, record.PodGone
		case r.Failure == "" && inFlightAtKill:
			r.Failure, r.Cause = "killed", record.Reset
		}
		closed = r.Failed() && r.Cause == record.Refused
		lost := lostOf(r, m.shareOf(v, r.At)*float64(r.Interval)/float64(m.probe.Interval))
		if metExit(r) || m.nearSimulatedExit(r, exited) {
			continue
		}
		counted = append(counted, r)
		if r.Unsure {
			unsure += lost.weight
		} else if r.Failed() {
			chance := m.chanceAt(min(r.At+r.Latency, leaves-1))
			chance.spent, chance.gone = r.Latency, r.Cause == record.Timeout && endsAfterExit
			m.lost = append(m.lost, m.probe.afterRetries(lost, chance)...)
		}
	}
	if m.hidesAnOutage(counted, direct[0].Interval) {
		m.unsure += unsure
	}
	if leaves == exited && !m.Header.Cluster.Simulated {
		chance := m.chanceAt(exited - 1)
		chance.gone = true
		inService := span{From: exited, To: exited + m.catchUp(v)}
		// After a late report, exited is the container's own time, and no kubelet reports that at once. With no other
		// endpoint, the probe's own failures count already.
		if v.stop.reportedLate && m.others.at(exited) > 0 {
			inService.To += relistPeriod
		}
		m.addModelled(inService, m.shareOf(v, exited), record.Refused, chance)
	}
}

func whyNoDirect(v *victim, direct []timeline.Requests, p record.Probe) string {
	switch {
	case p.AtMostOnce:
		return "its requests are not marked safeToRepeat, so none was sent straight to pod " + v.before.Name
	case len(direct) == 0:
		return "no request was sent straight to pod " + v.before.Name
	case p.FromCluster:
		return fmt.Sprintf("the helper pod could not reach pod %s at its IP (%s)", v.before.Name, direct[0].Failure)
	case direct[0].Unsure:
		return fmt.Sprintf("a port-forward to pod %s failed; allow create pods/portforward, or use --probe-from cluster",
			v.before.Name)
	}
	return fmt.Sprintf("pod %s did not answer through a port-forward (%s); "+
		"if it listens only on its pod IP, use --probe-from cluster", v.before.Name, direct[0].Failure)
}

func (m *shutdownModel) addModelled(during span, share float64, cause record.Cause, chance retryChance) {
	weight := share * float64(during.To-during.From) / float64(m.probe.Interval)
	lost := lostRequest{at: during.From, last: during.To, weight: weight, cause: cause}
	m.lost = append(m.lost, m.probe.afterRetries(lost, chance)...)
}

// addDeadNodes adds the requests that go to dead pods until Kubernetes notices. If no endpoint is left then,
// all requests also fail until the pods' tolerations end.
func (m *shutdownModel) addDeadNodes(step int) {
	dead := lists.Where(m.probe.service.victims, func(v *measuredVictim) bool {
		return v.loss.Step == step && v.diesUnnoticed && v.disrupted.happened()
	})
	if len(dead) == 0 {
		return
	}
	from, modelled := dead[0].disrupted.at, provider.Detection
	endpoints := max(m.others.at(dead[0].began), len(dead))
	chance := retryChance{stopping: len(dead), others: endpoints - len(dead), gone: true}
	m.addModelled(span{From: from, To: from + modelled}, float64(len(dead))/float64(endpoints), record.Timeout, chance)
	if len(dead) == endpoints {
		modelled = slices.Min(lists.Map(dead, (*measuredVictim).unnoticed))
		m.addModelled(span{From: from + provider.Detection, To: from + modelled}, 1, record.Refused, retryChance{})
	}
	m.alsoSent += int(modelled / m.probe.Interval)
}
