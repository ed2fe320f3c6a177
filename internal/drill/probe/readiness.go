package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/load"
	"github.com/spotchaos/spotchaos/internal/util/lists"
	"github.com/spotchaos/spotchaos/scenarios"
)

// readinessTimeout is long, because only the status of an answer counts, and not its speed.
const readinessTimeout = 10 * time.Second

// WatchReadiness asks the readiness endpoint of each stopping pod whose Services get no HTTP or gRPC request, and
// records when it first reports failure. Only requests could show whether users then get errors too. It returns after
// each endpoint's first answer, and continues until the pod or ctx ends.
func (s *Set) WatchReadiness(ctx context.Context, cluster *snapshot.Index, pods []*corev1.Pod) {
	const shortestInterval = 250 * time.Millisecond
	var reducer snapshot.Reducer
	var asks []readinessAsk
	for _, live := range pods {
		change, _ := reducer.Reduce(live)
		if endpoints := readinessEndpoints(live); len(endpoints) > 0 && s.needsReadinessWatch(cluster, change.Pod) {
			asks = append(asks, readinessAsk{change.Pod, live.Status.PodIP, endpoints[0]})
		}
	}
	interval := max(shortestInterval, time.Duration(len(asks))*time.Second/maxTunnelRate)
	var firstAnswers sync.WaitGroup
	for _, ask := range asks {
		firstAnswers.Go(func() { s.watchReadiness(ctx, ask, interval) })
	}
	firstAnswers.Wait()
}

type readinessAsk struct {
	pod      *snapshot.Pod
	ip       string
	endpoint readinessEndpoint
}

func (s *Set) needsReadinessWatch(cluster *snapshot.Index, pod *snapshot.Pod) bool {
	services := cluster.ServicesFor(pod.Namespace, pod.Labels)
	mayBeAsked := ptr.Deref(s.scenario.ProbeAuto, true) && !slices.ContainsFunc(services, wantsNoProbe)
	s.mu.Lock()
	defer s.mu.Unlock()
	getsRequests := slices.ContainsFunc(s.targetsOf(pod), func(t *target) bool { return t.Default != record.Connect })
	return mayBeAsked && !getsRequests && pod.Serving() && len(services) > 0
}

func (s *Set) watchReadiness(ctx context.Context, ask readinessAsk, interval time.Duration) {
	ctx, stop := context.WithCancel(ctx)
	s.mu.Lock()
	s.stopping[ask.pod.UID] = append(s.stopping[ask.pod.UID], stop)
	s.mu.Unlock()
	endpoint := ask.endpoint
	endpoint.request.URL = urlOf(endpoint.scheme, ask.ip, endpoint.port, endpoint.path)
	check := newTunnels(ctx, s.conn, ask.pod, endpoint.port, interval).check(endpoint.request)
	askOnce := func() error {
		ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
		defer cancel()
		return check(ctx)
	}
	if err := askOnce(); err != nil {
		s.sink(time.Now(), record.Entry{Caveat: fmt.Sprintf("The readiness endpoint of pod %s could not be asked (%s), "+
			"so it is not known whether the pod answers with errors while it stops.", ask.pod.Key(), err)})
		return
	}
	go s.awaitReadinessFailure(ctx, ask.pod, interval, askOnce)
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

// readinessEndpoint is what the kubelet asks of a container.
type readinessEndpoint struct {
	port int32
	// path begins with a slash. For gRPC it names the service to check.
	scheme, path string
	// request has no URL.
	request load.Request
}

// hasReadinessEndpoint leaves out a probe with a host of its own, which asks something other than the pod.
func hasReadinessEndpoint(c corev1.Container) bool {
	probe := cmp.Or(c.ReadinessProbe, &corev1.Probe{})
	asksPodOverHTTP := probe.HTTPGet != nil && probe.HTTPGet.Host == ""
	return asksPodOverHTTP || probe.GRPC != nil
}

// readinessEndpoints lists the HTTP and gRPC readiness probes of a pod, which may be nil.
func readinessEndpoints(pod *corev1.Pod) (endpoints []readinessEndpoint) {
	if pod == nil {
		return nil
	}
	for _, c := range lists.Where(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), hasReadinessEndpoint) {
		endpoint := readinessEndpoint{scheme: "http", request: load.Request{
			Protocol: scenarios.HTTP1, Header: http.Header{"User-Agent": {"spotchaos"}}, SkipVerify: true,
		}}
		if grpc := c.ReadinessProbe.GRPC; grpc != nil {
			endpoint.port, endpoint.path = grpc.Port, "/"+ptr.Deref(grpc.Service, "")
			endpoint.request.Protocol = scenarios.GRPC
		} else {
			get := c.ReadinessProbe.HTTPGet
			endpoint.port, endpoint.path = containerPort(c, get.Port), "/"+strings.TrimPrefix(get.Path, "/")
			endpoint.scheme = strings.ToLower(string(cmp.Or(get.Scheme, corev1.URISchemeHTTP)))
			for _, header := range get.HTTPHeaders {
				endpoint.request.Header.Set(header.Name, header.Value)
			}
		}
		if endpoint.port != 0 {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints
}

// containerPort is 0 for a name that the container does not have.
func containerPort(c corev1.Container, port intstr.IntOrString) int32 {
	for _, own := range c.Ports {
		if port.Type == intstr.String && own.Name == port.StrVal {
			return own.ContainerPort
		}
	}
	return port.IntVal
}
