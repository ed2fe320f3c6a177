package probe

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

const (
	// maxPorts and intervalPerPort, the time that each port adds to the interval, bound the load on the API server
	// and the kubelet.
	maxPorts        = 100
	intervalPerPort = 5 * time.Millisecond
	portInterval    = 100 * time.Millisecond
	// A refusal comes at once, so a connection that has lasted this long was accepted.
	acceptedAfter = time.Second
	// portBaseline bounds the wait for the first answers.
	portBaseline = 10 * time.Second
)

// WatchPorts connects to the Service ports of some pods through pods/portforward, again and
// again, and records when each first refuses. The runtime dials from inside the pod, so
// this needs neither HTTP nor a route. It returns after a baseline, and goes on until ctx ends.
func WatchPorts(
	ctx context.Context, conn *kube.Connection, cluster *snapshot.Index, pods []*snapshot.Pod, sink record.Sink,
) {
	var watches []portWatch
	for _, pod := range pods {
		var ports []int32
		for _, service := range cluster.ServicesFor(pod.Namespace, pod.Labels) {
			targets, _ := service.TargetPorts(pod.Spec.Spec)
			ports = append(ports, targets...)
		}
		for _, port := range slices.Compact(slices.Sorted(slices.Values(ports))) {
			if pod.Serving() && len(watches) < maxPorts {
				watches = append(watches, portWatch{conn: conn, pod: pod, port: port, sink: sink})
			}
		}
	}
	interval := max(portInterval, time.Duration(len(watches))*intervalPerPort)
	baseline, giveUp := context.WithTimeout(ctx, portBaseline)
	defer giveUp()
	answered := make(chan struct{}, len(watches))
	for _, w := range watches {
		go w.follow(ctx, interval, sync.OnceFunc(func() { answered <- struct{}{} }))
	}
	for range watches {
		select {
		case <-answered:
		case <-baseline.Done():
		}
	}
}

type portWatch struct {
	conn *kube.Connection
	pod  *snapshot.Pod
	port int32
	sink record.Sink
}

// connection is one connection. Its answer is a state, and the detail of an unknown one.
type connection struct {
	at     time.Time
	answer chan record.Port
}

// follow dials the tunnel once: it then leads to that one pod, whoever takes its name.
func (w portWatch) follow(ctx context.Context, interval time.Duration, answered func()) {
	defer answered()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tunnel, err := w.dial()
	if err != nil {
		w.record(time.Now(), record.Port{State: record.PortUnknown, Detail: "port-forward failed"})
		return
	}
	defer tunnel.Close()

	// Knocks overlap, since an accepted one takes a while to tell. They are read in order.
	connections := make(chan connection, int(acceptedAfter/portInterval)*2)
	go func() {
		for id := 0; ; id++ {
			k := connection{time.Now(), make(chan record.Port, 1)}
			select {
			case connections <- k:
			case <-ctx.Done():
				close(connections)
				return
			}
			go func() {
				answer := w.connect(tunnel, id)
				answer.Took = time.Since(k.at)
				k.answer <- answer
			}()
			time.Sleep(time.Until(k.at.Add(interval)))
		}
	}()
	first := true
	for k := range connections {
		answer := <-k.answer
		// A runtime may close the tunnel on a refusal, which then breaks an earlier knock that was slower.
		for later := len(connections); answer.State == record.PortUnknown && later > 0; later-- {
			next := <-connections
			if refusal := <-next.answer; refusal.State == record.PortClosed {
				answer = refusal
				answer.Took += next.at.Sub(k.at)
			}
		}
		if ctx.Err() == nil && (first || answer.State != record.PortOpen) {
			w.record(k.at, answer)
		}
		if answer.State != record.PortOpen {
			return
		}
		first = false
		answered()
	}
}

func (w portWatch) record(at time.Time, port record.Port) {
	port.Pod, port.Port = w.pod.UID, w.port
	w.sink(at, record.Entry{Port: &port})
}

// dial tries SPDY, which needs only the RBAC permissions to create, and then WebSockets, which pass more proxies.
func (w portWatch) dial() (httpstream.Connection, error) {
	address := w.conn.Client.CoreV1().RESTClient().Post().Namespace(w.pod.Namespace).Resource("pods").Name(w.pod.Name).
		SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(w.conn.Config)
	if err != nil {
		return nil, err
	}
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, w.conn.Config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(direct, webSocket, func(error) bool { return true }).
		Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

// connect speaks the protocol itself, because client-go's PortForwarder needs a local listener and hides the refusal.
func (w portWatch) connect(tunnel httpstream.Connection, id int) record.Port {
	broken := record.Port{State: record.PortUnknown, Detail: "the port-forward broke"}
	var streams []httpstream.Stream
	defer func() {
		for _, stream := range streams {
			_ = stream.Reset() // it may have ended already
		}
		tunnel.RemoveStreams(streams...)
	}()
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(w.port)))
		headers.Set(corev1.PortForwardRequestIDHeader, strconv.Itoa(id))
		stream, err := tunnel.CreateStream(headers)
		if err != nil {
			return broken
		}
		streams = append(streams, stream)
		_ = stream.Close() // we have nothing to send; a broken tunnel shows in the next knock
	}
	go func() { _, _ = io.Copy(io.Discard, streams[1]) }() // a greeting that nobody read would block the tunnel
	runtimeError := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(streams[0])
		runtimeError <- string(text)
	}()
	select {
	case text := <-runtimeError:
		return portStateOf(text)
	case <-time.After(acceptedAfter):
		return record.Port{State: record.PortOpen}
	}
}

// portStateOf reads a runtime's complaint. A reset comes after the connection was accepted.
func portStateOf(runtimeError string) record.Port {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool {
			return strings.Contains(strings.ToLower(runtimeError), phrase)
		})
	}
	switch {
	case runtimeError == "", says("reset by peer", "broken pipe"):
		return record.Port{State: record.PortOpen}
	case says("connection refused", "is closed", "not found", "not running", "does not exist"):
		return record.Port{State: record.PortClosed}
	}
	return record.Port{State: record.PortUnknown, Detail: "the runtime could not connect"}
}
