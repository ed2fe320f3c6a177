package probe

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

// An emulated shutdown takes a pod out of its Services at once, so it stops with no request in flight. In the real
// event it keeps its share until it exits. An evicted pod keeps its share for a moment, which a probe meets only by
// chance. Direct requests show what that share would have met, and harm no user.

// maxTunnelRate limits the direct requests per second through the API server. Each can need a port-forward of its own.
const maxTunnelRate = 60

// maxDirectRate limits the direct requests per second of one probe to one pod, which is still serving users.
const maxDirectRate = 100

// SendDirect sends the requests of each probe of a Service straight to each of the pods behind it, until that
// pod ends. It returns once slow requests are in flight. The function that it returns stops them all.
//
// If the pods will leave their Services first, those with a preStop sleep are safe, and get no request. A request
// that is not safe to repeat is never sent this way.
func (s *Set) SendDirect(ctx context.Context, pods []*corev1.Pod, leaveFirst bool) (stop func()) {
	s.mu.Lock()
	streams := slices.DeleteFunc(s.directStreams(pods, leaveFirst), func(st directStream) bool { return st.AtMostOnce })
	var slowest time.Duration
	var stops []context.CancelFunc
	for _, st := range streams {
		total := time.Duration(maxTunnelRate)
		if st.FromCluster {
			total = maxAnnotatedRateCluster
		}
		st.interval = max(st.interval, time.Second/maxDirectRate, time.Duration(len(streams))*time.Second/total)
		st.source.Interval, slowest = st.interval, max(slowest, st.slowest+2*st.interval)
		st.check = newTunnels(s.ctx, s.conn, st.pod, st.port, st.interval).check(st.request)
		stops = append(stops, s.send(st.stream))
		s.stopping[st.source.Pod] = append(s.stopping[st.source.Pod], stops[len(stops)-1])
	}
	held := s.holdDirect(pods)
	s.mu.Unlock()
	if len(streams)+held > 0 {
		const openTunnels = 500 * time.Millisecond
		waiting, done := s.Clock.WithDeadline(ctx, s.Clock.Now().Add(slowest+openTunnels))
		defer done()
		<-waiting.Done()
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

type directStream struct {
	stream
	pod  *snapshot.Pod
	port int32
}

func (s *Set) directStreams(pods []*corev1.Pod, leaveFirst bool) (streams []directStream) {
	var reducer snapshot.Reducer
	for _, live := range pods {
		change, _ := reducer.Reduce(live)
		for _, t := range s.targetsOf(change.Pod) {
			if leaveFirst && change.Pod.Spec.PausesBeforeStop(t.service.Service) {
				continue
			}
			port, _ := change.Pod.Spec.TargetPort(t.service.port)
			st := stream{
				target: t, source: record.Source{Probe: t.index, Pod: live.UID}, interval: t.Interval,
				request: t.requestToPods(),
			}
			st.request.URL = t.service.url(live.Status.PodIP, port)
			streams = append(streams, directStream{stream: st, pod: change.Pod, port: port})
		}
	}
	return streams
}

// targetsOf lists the probes whose requests can reach a pod. It needs the mutex.
func (s *Set) targetsOf(pod *snapshot.Pod) []*target {
	return lists.Where(s.targets, func(t *target) bool { return t.Streams == 0 && t.reaches(pod) })
}

func (t *target) reaches(pod *snapshot.Pod) bool {
	return t.service != nil && !t.Dropped && pod.Serving() &&
		t.service.Namespace == pod.Namespace && t.service.Selects(pod.Labels) && pod.Spec.HasPort(t.service.port)
}

// OnPodEvent stops the direct requests to a pod that has ended, before another pod can get its name or address.
func (s *Set) OnPodEvent(change snapshot.Change) {
	if pod := change.Pod; pod != nil && (change.Gone || pod.Finished() || pod.Exited()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, stop := range s.stopping[pod.UID] {
			stop()
		}
		delete(s.stopping, pod.UID)
	}
}
