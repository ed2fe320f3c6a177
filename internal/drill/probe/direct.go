package probe

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/load"
	"github.com/spotchaos/spotchaos/internal/lists"
)

// An emulated shutdown takes a pod out of its Services at once, so it stops with no request in flight. In the real
// event it keeps its share until it exits. Direct requests show what that share would have met, and harm no user.

// maxTunnelRate limits the direct requests per second through the API server. Each can need a port-forward of its own.
const maxTunnelRate = 60

// maxDirectRate limits the direct requests per second of one probe to one pod, which is still serving users.
const maxDirectRate = 100

// SendDirect sends the requests of each service:// probe straight to each of the pods behind its Service, until that
// pod ends. It returns once slow requests are in flight. The function that it returns stops them all.
func (s *Set) SendDirect(ctx context.Context, pods []*corev1.Pod) (stop func()) {
	s.mu.Lock()
	streams := s.directStreams(pods)
	var slowest time.Duration
	var stops []context.CancelFunc
	for _, st := range streams {
		total := time.Duration(maxTunnelRate)
		if st.FromCluster {
			total = maxAnnotatedRateCluster
		}
		st.interval = max(st.interval, time.Second/maxDirectRate, time.Duration(len(streams))*time.Second/total)
		st.source.Interval, slowest = st.interval, max(slowest, st.slowest+2*st.interval)
		stops = append(stops, s.send(st))
		s.stopping[st.source.Pod] = append(s.stopping[st.source.Pod], stops[len(stops)-1])
	}
	s.mu.Unlock()
	if len(streams) > 0 {
		const openTunnels = 500 * time.Millisecond
		select {
		case <-ctx.Done():
		case <-time.After(slowest + openTunnels):
		}
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (s *Set) directStreams(pods []*corev1.Pod) (streams []stream) {
	var reducer snapshot.Reducer
	for _, live := range pods {
		change, _ := reducer.Reduce(live)
		for _, t := range s.targetsOf(change.Pod) {
			port, _ := change.Pod.Spec.TargetPort(t.service.port)
			st := stream{
				target: t, source: record.Source{Probe: t.index, Pod: live.UID}, interval: t.Interval, request: t.request,
			}
			st.request.URL = t.service.url(live.Status.PodIP, port)
			st.check = (&tunnels{conn: s.conn, ctx: s.ctx, pod: change.Pod, port: port}).check(st.request)
			streams = append(streams, st)
		}
	}
	return streams
}

// targetsOf lists the service:// probes whose requests can reach a pod. It needs the mutex.
func (s *Set) targetsOf(pod *snapshot.Pod) []*target {
	return lists.Where(s.targets, func(t *target) bool {
		return t.service != nil && !t.Dropped && pod.Serving() &&
			t.service.Namespace == pod.Namespace && t.service.Selects(pod.Labels) && pod.Spec.HasPort(t.service.port)
	})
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

// tunnels gives each request to a pod a port-forward to itself. A runtime closes the whole port-forward when one
// connection is refused, and that would cut off the slow requests that the pod is still finishing.
type tunnels struct {
	conn *kube.Connection
	// ctx closes the idle tunnels when it ends.
	ctx  context.Context
	pod  *snapshot.Pod
	port int32

	mu   sync.Mutex
	idle []*kube.Tunnel
}

func (p *tunnels) take() (*kube.Tunnel, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		tunnel := p.idle[last]
		p.idle = p.idle[:last]
		return tunnel, nil
	}
	p.mu.Unlock()
	tunnel, err := p.conn.OpenTunnel(p.pod.Namespace, p.pod.Name)
	if err == nil {
		context.AfterFunc(p.ctx, func() { _ = tunnel.Close() })
	}
	return tunnel, err
}

var errNoTunnel = load.Unsure{Err: errors.New("port-forward failed")}

func (p *tunnels) check(request load.Request) load.Check {
	request.KeepAlive = false
	return func(ctx context.Context) error {
		tunnel, err := p.take()
		if err != nil || ctx.Err() != nil {
			return errNoTunnel
		}
		forwarded, err := tunnel.Forward(p.port)
		if err != nil {
			_ = tunnel.Close()
			if portStateAfter(err).State == record.PortClosed {
				return errRefused
			}
			return errNoTunnel
		}
		conn := forwarded.Conn()
		err = request.Check(func(context.Context, string, string) (net.Conn, error) { return conn, nil })(ctx)
		_ = conn.Close()
		if answered := err == nil || errors.As(err, new(load.Failure)); !answered {
			defer tunnel.Close()
			return whyUnanswered(ctx, forwarded)
		}
		go p.reuse(tunnel, forwarded)
		return err
	}
}

// reuse waits for the connection's end, because an error at that point would close the tunnel too.
func (p *tunnels) reuse(tunnel *kube.Tunnel, forwarded *kube.Forwarded) {
	problem := <-forwarded.Ended
	forwarded.Release()
	if problem != "" {
		_ = tunnel.Close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, tunnel)
}

func whyUnanswered(ctx context.Context, forwarded *kube.Forwarded) error {
	select {
	case text := <-forwarded.Ended:
		switch portStateOf(text).State {
		case record.PortClosed:
			return errRefused
		case record.PortUnknown:
			return errNoTunnel
		}
	case <-ctx.Done():
	case <-time.After(acceptedAfter / 2):
	}
	return errReset
}
