package judge

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
)

// probe is one target's samples, split at the first disruption.
type probe struct {
	record.Probe
	before, during requestCounts
	outages        []result.Interval
	down           spans
	failing        bool
	// failures runs from the first failed request to the last.
	failures span
}

type requestCounts struct {
	sent, failed, unsure int
	latencies            []measurement
}

func (c *requestCounts) add(sample record.Sample) {
	c.sent++
	switch {
	case sample.Unsure:
		c.unsure++
	case sample.Failure != "":
		c.failed++
	default:
		c.latencies = append(c.latencies, measured(sample.Latency))
	}
}

// firstLoss is when the first node was taken or a watched command began, or never.
func (e *evaluation) firstLoss() time.Duration {
	first := never
	for _, l := range e.losses {
		first = min(first, l.From)
	}
	if e.Command != nil {
		return min(first, e.Command.At-e.Command.Value.Took)
	}
	return first
}

func (e *evaluation) measureProbes() {
	for i, described := range e.Header.Probes {
		if !described.Aborts {
			e.probes = append(e.probes, e.measureProbe(described, e.Samples[i]))
		}
	}
}

func (e *evaluation) measureProbe(described record.Probe, samples []timeline.Timed[record.Sample]) *probe {
	p := &probe{Probe: described, outages: []result.Interval{}, failures: span{From: never}}
	samples = slices.SortedFunc(slices.Values(samples), func(a, b timeline.Timed[record.Sample]) int {
		return cmp.Compare(a.At, b.At)
	})
	from := e.firstLoss()
	var outage *timeline.Timed[record.Sample]
	closeOutage := func(at time.Duration) {
		p.down = p.down.Plus(span{From: outage.At, To: at})
		p.outages, outage = append(p.outages, interval(span{From: outage.At, To: at}, outage.Value.Failure)), nil
	}
	for _, sample := range samples {
		if sample.At < from {
			p.before.add(sample.Value)
			continue
		}
		p.during.add(sample.Value)
		if sample.Value.Failure != "" && !sample.Value.Unsure {
			p.failures = span{From: min(p.failures.From, sample.At), To: sample.At}
		}
		switch failed := sample.Value.Failure != ""; {
		case sample.Value.Unsure:
		case failed && outage == nil:
			outage = &sample
		case !failed && outage != nil:
			closeOutage(sample.At)
		}
	}
	if p.failing = outage != nil; p.failing {
		closeOutage(min(samples[len(samples)-1].At+p.Interval, e.Now))
	}
	return p
}

// allowed is the most failures that are no worse than the baseline. A baseline
// with failures of its own gets three standard deviations, so that noise is no miss.
func (p *probe) allowed() int {
	if p.before.failed == 0 {
		return 0
	}
	sent, baseline := float64(p.during.sent), float64(p.before.sent)
	rate := float64(p.before.failed) / baseline
	return int(sent*rate + 3*math.Sqrt(sent*rate*(1-rate)))
}

func (p *probe) result() result.Probe {
	out := result.Probe{
		URL: p.Label, Sent: p.during.sent, Failed: p.during.failed, BaselineSent: p.before.sent,
		BaselineFailed: p.before.failed,
		LatencyBefore:  spread(p.before.latencies), LatencyDuring: spread(p.during.latencies),
		Outages: p.outages, Failing: p.failing, ViaAPIServer: p.ViaAPIServer,
	}
	if p.during.failed > 0 {
		out.ErrorSpanSeconds = new(seconds(p.failures.To - p.failures.From))
	}
	if p.during.sent > 0 {
		var longest time.Duration
		for _, outage := range p.down {
			longest = max(longest, outage.To-outage.From)
		}
		out.LongestOutageSeconds = new(seconds(longest))
	}
	return out
}
