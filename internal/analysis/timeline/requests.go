package timeline

import (
	"maps"
	"slices"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
)

// Requests are Count requests with the same result, which were sent from At to Last.
type Requests struct {
	record.Sample
	Count    int
	At, Last time.Duration
}

// Failed reports whether the requests failed because of their target.
func (r Requests) Failed() bool { return r.Failure != "" && !r.Unsure }

func (tl *Timeline) addRequests(r Requests) {
	if r.Failure != "" && r.Cause == "" {
		r.Cause = record.CauseOfVersion1(r.Failure)
	}
	if r.Pod != "" {
		tl.Direct[r.Probe] = append(tl.Direct[r.Probe], r)
	} else {
		tl.Samples[r.Probe] = append(tl.Samples[r.Probe], r)
	}
}

func (tl *Timeline) addBucket(at time.Duration, b *record.Bucket) {
	for _, step := range slices.Sorted(maps.Keys(b.Latencies)) {
		good := record.Sample{Source: b.Source, Latency: record.LatencyOf(step)}
		tl.addRequests(Requests{good, b.Latencies[step], at + b.LastGood, at + b.LastGood})
	}
	for _, f := range b.Failures {
		failed := record.Sample{Source: b.Source, Latency: f.Latency, Failure: f.Text, Cause: f.Cause, Unsure: f.Unsure}
		tl.addRequests(Requests{failed, f.Count, at + f.First, at + f.Last})
	}
}

// maxProbes keeps a damaged recording from using up the memory.
const maxProbes = 100_000

func (tl *Timeline) setProbe(p *record.IndexedProbe) {
	if p.Index < 0 || p.Index >= maxProbes {
		tl.Damaged = true
		return
	}
	// The header's list may be shared with other recordings of a watch.
	probes := make([]record.Probe, max(len(tl.Header.Probes), p.Index+1))
	copy(probes, tl.Header.Probes)
	probes[p.Index], tl.Header.Probes = p.Probe, probes
}
