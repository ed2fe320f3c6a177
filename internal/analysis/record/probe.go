package record

import (
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Probe describes the probe that Samples refer to by its index.
type Probe struct {
	Label        string        `json:"label"`
	Interval     time.Duration `json:"interval"`
	ViaAPIServer bool          `json:"viaApiServer,omitempty"`
	// Aborts is set for an abort condition: it fails when the condition holds.
	Aborts bool `json:"aborts,omitempty"`
	// Service is "namespace/name" for a service:// probe, and for a Proxy that passes the requests to one Service.
	Service string `json:"service,omitempty"`
	// Proxy is set for an ingress:// or route:// probe.
	Proxy *ProbedProxy `json:"proxy,omitempty"`
	// Covers lists, in the same form, the Services that the probe's requests pass through.
	Covers []string `json:"covers,omitempty"`
	// Annotated is set if a Service's annotation asked for the probe. Default is set if nobody did, and the drill chose
	// it. Dropped is set if either kind then failed its baseline.
	Annotated bool         `json:"annotated,omitempty"`
	Default   DefaultProbe `json:"default,omitempty"`
	Dropped   bool         `json:"dropped,omitempty"`
	// AtMostOnce is set if the requests are not safe to repeat, so that none goes straight to a pod.
	AtMostOnce bool `json:"atMostOnce,omitempty"`
	// Streams is how many streams the probe holds. Its requests are their pings, and the attempts to open them.
	Streams      int           `json:"streams,omitempty"`
	MaxReconnect time.Duration `json:"maxReconnect,omitempty"`
	// FromCluster is set if a helper pod sends the requests. ClockError is the most by which its times can be off.
	FromCluster bool          `json:"fromCluster,omitempty"`
	ClockError  time.Duration `json:"clockError,omitempty"`
}

// DefaultProbe is what a drill asks a Service that has no other probe.
type DefaultProbe string

// The kinds of default probe.
const (
	Readiness DefaultProbe = "readiness"
	Connect   DefaultProbe = "connect"
)

// FollowsVictims reports whether the probe was added because its Service loses a pod.
func (p Probe) FollowsVictims() bool { return p.Annotated || p.Default != "" }

// IndexedProbe is a probe with its index.
type IndexedProbe struct {
	Index int `json:"index"`
	Probe
}

// ProbeProblem says why a Service was not asked.
type ProbeProblem struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	Message   string `json:"message"`
}

// Cause is why a request failed.
type Cause string

// The causes of a failed request.
const (
	Refused   Cause = "refused"
	Reset     Cause = "reset"
	Timeout   Cause = "timeout"
	BadStatus Cause = "status"
)

// PodGone is the failure of a request that found no pod at all, and not only a closed port. Its cause is Refused.
const PodGone = "the pod is gone"

// NotSent is the text of a request whose timeout ended before it had a port-forward.
const NotSent = "no port-forward was open in time"

// CauseOfVersion1 sorts a failure by its text, which is all that version 1 recorded.
func CauseOfVersion1(failure string) Cause {
	switch {
	case strings.Contains(failure, "refused"), strings.Contains(failure, "no ready endpoint"):
		return Refused
	case strings.Contains(failure, "no answer"), strings.Contains(failure, "timed out"),
		strings.Contains(failure, "timeout"):
		return Timeout
	case strings.Contains(failure, "reset"), strings.Contains(failure, "EOF"):
		return Reset
	}
	return BadStatus
}

// Source says which series of requests a Sample or a Bucket belongs to.
type Source struct {
	Probe int `json:"probe"`
	// Pod is set for direct requests. They go straight to one stopping pod, and show what its users would have seen.
	Pod types.UID `json:"pod,omitempty"`
	// Interval is the time between direct requests.
	Interval time.Duration `json:"interval,omitempty"`
}

// Sample is one request of a probe. Its entry is stamped with the time at which it was sent.
type Sample struct {
	Source
	Latency time.Duration `json:"latency"`
	Failure string        `json:"failure,omitempty"`
	// Cause is empty in version 1.
	Cause Cause `json:"cause,omitempty"`
	// Unsure is set if the request says nothing about its target, as when a query gets no answer.
	Unsure bool `json:"unsure,omitempty"`
}

// Bucket sums up the requests that were sent in a short time. Its entry is stamped with the start of that time.
type Bucket struct {
	Source
	// Latencies counts the good requests by latencyStep. LastGood is when the last of them was sent.
	Latencies map[int]int   `json:"latencies,omitempty"`
	LastGood  time.Duration `json:"lastGood,omitempty"`
	Failures  []Failures    `json:"failures,omitempty"`
}

// Failures are the requests of a Bucket that failed for one cause. Text and Latency are those of one of them.
type Failures struct {
	Cause   Cause         `json:"cause"`
	Unsure  bool          `json:"unsure,omitempty"`
	Text    string        `json:"text"`
	Latency time.Duration `json:"latency"`
	Count   int           `json:"count"`
	First   time.Duration `json:"first"`
	Last    time.Duration `json:"last"`
}

// latencyGrowth is the ratio between two steps of latency. A latency is thus known to 5%.
const latencyGrowth = 1.1

func latencyStep(latency time.Duration) int {
	return int(math.Round(math.Log(float64(max(latency, time.Microsecond))) / math.Log(latencyGrowth)))
}

// LatencyOf is the latency that a key of Latencies stands for.
func LatencyOf(step int) time.Duration { return time.Duration(math.Pow(latencyGrowth, float64(step))) }

// Add counts a request that was sent some time after the bucket's start.
func (b *Bucket) Add(sent time.Duration, sample Sample) {
	if sample.Failure == "" {
		if b.Latencies == nil {
			b.Latencies = map[int]int{}
		}
		b.Latencies[latencyStep(sample.Latency)]++
		b.LastGood = max(b.LastGood, sent)
		return
	}
	i := slices.IndexFunc(b.Failures, func(f Failures) bool {
		return f.Cause == sample.Cause && f.Unsure == sample.Unsure
	})
	if i < 0 {
		i = len(b.Failures)
		b.Failures = append(b.Failures, Failures{
			Cause: sample.Cause, Unsure: sample.Unsure, Text: sample.Failure, Latency: sample.Latency, First: sent,
		})
	}
	f := &b.Failures[i]
	f.Count, f.First, f.Last = f.Count+1, min(f.First, sent), max(f.Last, sent)
}
