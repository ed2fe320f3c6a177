package kube

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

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

// RuntimeError is the container runtime's reason for refusing a connection.
type RuntimeError string

func (e RuntimeError) Error() string { return string(e) }

// Forward connects to a port of the pod. A refusal may close the whole tunnel. It usually comes later, in Ended, but
// can overtake the reply to our request, and is then returned as a RuntimeError.
func (t *Tunnel) Forward(port int32) (*Forwarded, error) {
	var streams []httpstream.Stream
	release := func() {
		for _, stream := range streams {
			_ = stream.Reset() // It may have ended already.
		}
		t.RemoveStreams(streams...)
	}
	id := strconv.FormatInt(t.requests.Add(1), 10)
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, id)
		stream, err := t.CreateStream(headers)
		if err == nil {
			streams = append(streams, stream)
		}
		return stream, err
	}
	errorStream, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	_ = errorStream.Close() // We never write to it.
	ended := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(errorStream)
		ended <- string(text)
	}()
	data, err := open(corev1.StreamTypeData)
	if err == nil {
		return &Forwarded{Data: data, Ended: ended, Release: release}, nil
	}
	defer release()
	select {
	case text := <-ended:
		if text != "" {
			err = RuntimeError(text)
		}
	case <-time.After(time.Second):
	}
	return nil, err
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
