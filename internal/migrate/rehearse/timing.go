package rehearse

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// timing is how long a role's new pod takes, once it has a node.
type timing struct {
	// prepare runs until its containers start, and start from then until it can serve.
	prepare, start time.Duration
	source         source
}

// source is where a timing comes from. It completes "the start-up time is".
type source string

const (
	annotated source = "from an annotation"
	earlier   source = "from the earlier run"
	observed  source = "from the live pods"
	assumed   source = "assumed"
)

// longestStart is the most that is believed of a live pod: Ready also moves when a probe fails later on.
const longestStart = 15 * time.Minute

func (r *workload) timingFrom(run *result.Result, fallback time.Duration) timing {
	for key := range r.Template.Annotations {
		if strings.HasPrefix(key, sandboxPrefix+"start") {
			return timing{source: annotated}
		}
	}
	for _, samples := range [][]timing{r.earlierTimings(run), r.liveTimings()} {
		if len(samples) > 0 {
			slices.SortFunc(samples, func(a, b timing) int { return cmp.Compare(a.prepare+a.start, b.prepare+b.start) })
			return samples[(len(samples)-1)/2]
		}
	}
	return timing{start: fallback, source: assumed}
}

func (r *workload) earlierTimings(run *result.Result) (samples []timing) {
	if run == nil {
		return nil
	}
	between := func(from, to *float64) time.Duration { return time.Duration(max(*to-*from, 0) * float64(time.Second)) }
	for _, pod := range run.Pods {
		times := []*float64{pod.UnscheduledSeconds, pod.PendingSeconds, pod.RescheduleSeconds, pod.RecoverySeconds}
		if pod.Namespace == r.Namespace && pod.Workload == r.Ref().String() && !slices.Contains(times, nil) {
			prepare := between(pod.UnscheduledSeconds, pod.PendingSeconds)
			samples = append(samples, timing{
				prepare, max(between(pod.RescheduleSeconds, pod.RecoverySeconds)-prepare, 0), earlier,
			})
		}
	}
	return samples
}

func (r *workload) liveTimings() (samples []timing) {
	for _, pod := range r.pods {
		var started snapshot.Stamp
		for _, c := range pod.Containers {
			if !c.Init && c.State == snapshot.Running && c.StartedAt > started {
				started = c.StartedAt
			}
		}
		if pod.Ready && pod.Restarts() == 0 && started != 0 && pod.ScheduledAt != 0 &&
			pod.ReadySince.Sub(pod.ScheduledAt) <= longestStart {
			samples = append(samples, timing{
				max(started.Sub(pod.ScheduledAt), 0), max(pod.ReadySince.Sub(started), 0), observed,
			})
		}
	}
	return samples
}

// apply writes the timing into a pod as the sandbox's annotations, unless the pod has its own.
func (t timing) apply(pod *corev1.PodTemplateSpec) {
	if t.source == annotated {
		return
	}
	annotate := func(key string, d time.Duration) {
		if _, own := pod.Annotations[sandboxPrefix+key]; !own && d > 0 {
			pod.Annotations[sandboxPrefix+key] = d.Round(time.Millisecond).String()
		}
	}
	// Ready came with a probe. Listening a little before it lets the same probe succeed here.
	const beforeProbe = 900 * time.Millisecond
	start := t.start
	if t.source != assumed {
		start -= beforeProbe
	}
	annotate("start", start)
	steps := len(slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return c.RestartPolicy != nil
	}))
	if steps > 0 {
		annotate("init", t.prepare/time.Duration(steps))
	} else {
		annotate("pull", t.prepare)
	}
	for _, c := range pod.Spec.InitContainers {
		pod.Annotations[sandboxPrefix+"start."+c.Name] = "0s" // a sidecar's time is part of prepare
	}
	for i := range pod.Spec.Containers {
		outlast(&pod.Spec.Containers[i], start)
	}
}

// outlast keeps probes from killing a container that starts in this time. In the sandbox all
// probes pass at the same moment, where a real program is alive well before it is ready.
func outlast(c *corev1.Container, start time.Duration) {
	if probe := cmp.Or(c.StartupProbe, c.LivenessProbe); probe != nil {
		failures := (int32(start.Seconds())-probe.InitialDelaySeconds)/periodOf(probe) + 2
		probe.FailureThreshold = max(cmp.Or(probe.FailureThreshold, 3), failures)
	}
}

func periodOf(probe *corev1.Probe) int32 { return max(cmp.Or(probe.PeriodSeconds, 10), 1) }

// longest is a generous bound on the time from a pod's binding until it is ready.
func longest(pod *corev1.PodTemplateSpec) (total time.Duration) {
	for key, value := range pod.Annotations {
		if d, err := time.ParseDuration(value); err == nil && strings.HasPrefix(key, sandboxPrefix) &&
			!strings.HasPrefix(key, sandboxPrefix+"run") {
			total += d * time.Duration(1+len(pod.Spec.InitContainers))
		}
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, probe := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe} {
			if probe != nil {
				total += time.Duration(probe.InitialDelaySeconds+periodOf(probe)*max(probe.SuccessThreshold, 1)) * time.Second
			}
		}
	}
	return total
}
