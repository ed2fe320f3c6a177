package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/load"
)

// maxKeptEndpoints is the most pods of a Service whose port-forwards stay open between requests.
const maxKeptEndpoints = 10

// throughPortForwards asks the ready endpoints of a Service in turn.
func (s *Set) throughPortForwards(t *target) load.Check {
	var mu sync.Mutex
	var turn int
	kept := map[types.UID]*tunnels{}
	next := func(ctx context.Context, endpoints []*snapshot.Pod) *tunnels {
		mu.Lock()
		defer mu.Unlock()
		turn++
		pod := endpoints[turn%len(endpoints)]
		if kept[pod.UID] != nil {
			return kept[pod.UID]
		}
		port, _ := pod.Spec.TargetPort(t.service.port)
		to := newTunnels(ctx, s.conn, pod, port, s.interval())
		if len(endpoints) <= maxKeptEndpoints {
			to.ctx, kept[pod.UID] = s.ctx, to
		}
		return to
	}
	return func(ctx context.Context) error {
		endpoints := s.readyEndpoints(t.service)
		if len(endpoints) == 0 {
			return errNoEndpoint
		}
		to, request := next(ctx, endpoints), t.request
		request.URL = t.service.url("localhost", to.port)
		return to.check(request)(ctx)
	}
}

// readyEndpoints lists the pods to which kube-proxy sends the requests of a Service.
func (s *Set) readyEndpoints(service *servicePort) []*snapshot.Pod {
	pods := snapshot.Set[*snapshot.Pod]{}
	s.Inspect(func(cluster *snapshot.Cluster) {
		if service.RoutesUnready {
			for uid, pod := range cluster.Pods {
				selected := pod.Namespace == service.Namespace && service.Selects(pod.Labels)
				if selected && pod.Phase == corev1.PodRunning && pod.Spec.HasPort(service.port) {
					pods[uid] = pod
				}
			}
			return
		}
		for _, slice := range cluster.Slices {
			if slice.Service != service.Name || slice.Namespace != service.Namespace {
				continue
			}
			for _, uid := range slice.Ready {
				if pod := cluster.Pods[uid]; pod != nil && pod.Spec.HasPort(service.port) {
					pods[uid] = pod
				}
			}
		}
	})
	return pods.Sorted()
}

var (
	errNoTunnel  = load.Unsure{Err: errors.New("port-forward failed")}
	errNotSent   = load.Unsure{Err: errors.New(record.NotSent)}
	errForbidden = load.Unsure{Err: errors.New("RBAC does not allow create pods/portforward")}
)

// whyNoTunnel reads the error of opening a tunnel, or a connection in it.
func whyNoTunnel(err error) error {
	if refusal, refused := errors.AsType[kube.RuntimeError](err); refused {
		return failureOf(string(refusal))
	}
	if errors.Is(err, errNotSent) {
		return errNotSent
	}
	if strings.Contains(err.Error(), "is forbidden") {
		return errForbidden
	}
	return errNoTunnel
}

func (p *tunnels) check(request load.Request) load.Check {
	request.KeepAlive = false
	return func(ctx context.Context) error {
		began := time.Now()
		tunnel, err := p.take(ctx)
		if err != nil {
			return whyNoTunnel(err)
		}
		if ctx.Err() != nil {
			p.giveBack(tunnel) // Otherwise each request would open another, and add to a slow API server's load.
			return errNotSent
		}
		forwarded, err := tunnel.Forward(p.port)
		if err != nil {
			_ = tunnel.Close()
			return whyNoTunnel(err)
		}
		if strings.HasPrefix(request.URL, "tcp://") {
			return p.connect(tunnel, forwarded)
		}
		ctx, cancel := withTimeoutRenewed(ctx, began)
		defer cancel()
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

// withTimeoutRenewed gives a request its whole timeout again. The wait for a port-forward is not the pod's fault.
func withTimeoutRenewed(ctx context.Context, began time.Time) (context.Context, context.CancelFunc) {
	deadline, limited := ctx.Deadline()
	if !limited {
		return ctx, func() {}
	}
	renewed, cancel := context.WithTimeout(context.WithoutCancel(ctx), deadline.Sub(began))
	context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			cancel()
		}
	})
	return renewed, cancel
}

// connect only shows that the port accepts a connection.
func (p *tunnels) connect(tunnel *kube.Tunnel, forwarded *kube.Forwarded) error {
	problem := hangUp(forwarded)
	if problem == "" {
		p.giveBack(tunnel)
		return nil
	}
	_ = tunnel.Close()
	if portStateOf(problem).State == record.PortOpen {
		return nil
	}
	return failureOf(problem)
}

// hangUp ends a connection with nothing sent, and returns the runtime's error, if it reports one.
func hangUp(forwarded *kube.Forwarded) string {
	defer forwarded.Release()
	_ = forwarded.Data.Close()                                 // A broken tunnel shows in the next connection.
	go func() { _, _ = io.Copy(io.Discard, forwarded.Data) }() // A greeting that nobody reads would block the tunnel.
	select {
	case text := <-forwarded.Ended:
		return text
	case <-time.After(acceptedAfter):
		return ""
	}
}

func whyUnanswered(ctx context.Context, forwarded *kube.Forwarded) error {
	select {
	case text := <-forwarded.Ended:
		return failureOf(text)
	case <-ctx.Done():
	case <-time.After(acceptedAfter / 2):
	}
	return errReset
}

// failureOf reads a runtime's complaint about a connection that gave no answer.
func failureOf(runtimeError string) error {
	switch state := portStateOf(runtimeError).State; {
	case state == record.PortOpen:
		return errReset
	case state == record.PortUnknown:
		return errNoTunnel
	case strings.Contains(strings.ToLower(runtimeError), "connection refused"):
		return errRefused
	}
	return errPodGone
}
