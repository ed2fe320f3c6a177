package probe

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
)

// earlyReset is a kubelet that resets the data stream before it has accepted it. A real one does so only by chance.
type earlyReset struct {
	httpstream.Connection
	runtimeError string
}

func (c earlyReset) CreateStream(headers http.Header) (httpstream.Stream, error) {
	if headers.Get(corev1.StreamType) == corev1.StreamTypeData {
		return nil, errors.New("stream reset")
	}
	return textStream{text: strings.NewReader(c.runtimeError)}, nil
}

func (earlyReset) RemoveStreams(...httpstream.Stream) {}

type textStream struct {
	httpstream.Stream
	text io.Reader
}

func (s textStream) Read(p []byte) (int, error) { return s.text.Read(p) }
func (textStream) Close() error                 { return nil }
func (textStream) Reset() error                 { return nil }

func TestARefusalThatOvertakesTheReplyIsStillARefusal(t *testing.T) {
	for runtimeError, want := range map[string]record.PortState{
		"dial tcp4 127.0.0.1:8080: connect: connection refused": record.PortClosed,
		"": record.PortUnknown,
	} {
		tunnel := &kube.Tunnel{Connection: earlyReset{runtimeError: runtimeError}}
		if got := (portWatch{port: 8080}).connect(tunnel).State; got != want {
			t.Errorf("after %q the port is %v, want %v", runtimeError, got, want)
		}
	}
}
