package kube

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Tunnel is a port-forward to one pod. It keeps leading to that pod, even if another takes its name. The container
// runtime connects from inside the pod, so no route is needed.
//
// It speaks the protocol itself, because client-go's PortForwarder needs a local listener and hides a refusal.
type Tunnel struct {
	httpstream.Connection
	requests atomic.Int64
}

// OpenTunnel tries SPDY, which needs only the verb create, and then WebSockets, which pass more proxies.
func (c *Connection) OpenTunnel(namespace, pod string) (*Tunnel, error) {
	address := c.Client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).
		SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.Config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport, Timeout: attemptTimeout},
		http.MethodPost, address)
	dialer := portforward.NewFallbackDialerForStreaming(direct, webSocket, func(error) bool { return true })
	connection, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	return &Tunnel{Connection: connection}, nil
}

// Forwarded is one connection through a Tunnel.
type Forwarded struct {
	// Data carries the bytes. Closing it only ends our direction.
	Data httpstream.Stream
	// Ended gets the runtime's error when the connection has ended. That is empty if there was none.
	Ended <-chan string
	// Release must be called when the connection is no longer needed.
	Release func()
}

// Forward connects to a port of the pod. A refusal comes later, in Ended, and may close the whole tunnel.
func (t *Tunnel) Forward(port int32) (*Forwarded, error) {
	var streams []httpstream.Stream
	release := func() {
		for _, stream := range streams {
			_ = stream.Reset() // It may have ended already.
		}
		t.RemoveStreams(streams...)
	}
	id := strconv.FormatInt(t.requests.Add(1), 10)
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, id)
		stream, err := t.CreateStream(headers)
		if err != nil {
			release()
			return nil, err
		}
		streams = append(streams, stream)
	}
	_ = streams[0].Close() // We never write to the error stream.
	ended := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(streams[0])
		ended <- string(text)
	}()
	return &Forwarded{Data: streams[1], Ended: ended, Release: release}, nil
}

// Conn presents the connection as a net.Conn, which supports deadlines.
func (f *Forwarded) Conn() net.Conn {
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(far, f.Data)
		_ = far.Close()
	}()
	go func() {
		_, _ = io.Copy(f.Data, far)
		_ = f.Data.Close()
	}()
	return near
}
