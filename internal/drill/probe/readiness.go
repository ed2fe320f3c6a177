package probe

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/load"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/scenarios"
)

// readinessTimeout is long, because only the status of an answer counts, and not its speed.
const readinessTimeout = 10 * time.Second

// WatchReadiness asks the readiness endpoint of each stopping pod that is behind a Service with no probe, and records
// when it first reports failure. Only requests could show whether users then get errors too. It returns after each
// endpoint's first answer, and continues until the pod or ctx ends.
func (s *Set) WatchReadiness(ctx context.Context, cluster *snapshot.Index, pods []*corev1.Pod) {
	const interval = 250 * time.Millisecond
	var reducer snapshot.Reducer
	var firstAnswers sync.WaitGroup
	for _, live := range lists.First(pods, maxPorts) {
		change, _ := reducer.Reduce(live)
		pod := change.Pod
		s.mu.Lock()
		probed := len(s.targetsOf(pod)) > 0
		s.mu.Unlock()
		request, port := readinessRequest(live)
		if probed || port == 0 || !pod.Serving() || len(cluster.ServicesFor(pod.Namespace, pod.Labels)) == 0 {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		s.mu.Lock()
		s.stopping[pod.UID] = append(s.stopping[pod.UID], stop)
		s.mu.Unlock()
		ask := (&tunnels{conn: s.conn, ctx: ctx, pod: pod, port: port}).check(request)
		askOnce := func() error {
			ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
			defer cancel()
			return ask(ctx)
		}
		firstAnswers.Go(func() {
			if askOnce() == nil {
				go s.awaitReadinessFailure(ctx, pod, max(interval, time.Duration(len(pods))*time.Second/maxTunnelRate), askOnce)
			}
		})
	}
	firstAnswers.Wait()
}

// awaitReadinessFailure asks again after a request that got no answer, since the next may still report failure.
func (s *Set) awaitReadinessFailure(ctx context.Context, pod *snapshot.Pod, interval time.Duration, ask func() error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		sent, err := time.Now(), ask()
		failure, _ := errors.AsType[load.Failure](err)
		if failure.Cause == record.Refused {
			return
		}
		if failure.Cause == record.BadStatus {
			s.sink(sent, record.Entry{ReadinessFailed: pod.UID})
			return
		}
	}
}

// readinessRequest is the request that the kubelet sends. The port is 0 if no container has an HTTP or gRPC probe.
func readinessRequest(pod *corev1.Pod) (request load.Request, port int32) {
	for _, c := range pod.Spec.Containers {
		switch probe := cmp.Or(c.ReadinessProbe, &corev1.Probe{}); {
		case probe.GRPC != nil:
			return load.Request{
				URL: "http://localhost/" + ptr.Deref(probe.GRPC.Service, ""), Protocol: scenarios.GRPC,
			}, probe.GRPC.Port
		case probe.HTTPGet != nil && probe.HTTPGet.Host == "":
			get := probe.HTTPGet
			port = get.Port.IntVal
			if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool {
				return p.Name == get.Port.StrVal
			}); port == 0 && i >= 0 {
				port = c.Ports[i].ContainerPort
			}
			host := net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port)))
			request = load.Request{
				URL: strings.ToLower(string(cmp.Or(get.Scheme, corev1.URISchemeHTTP))) + "://" + host + "/" +
					strings.TrimPrefix(get.Path, "/"),
				Header: http.Header{"User-Agent": {"spotchaos"}}, SkipVerify: true,
			}
			for _, header := range get.HTTPHeaders {
				request.Header.Set(header.Name, header.Value)
			}
			return request, port
		}
	}
	return request, 0
}
