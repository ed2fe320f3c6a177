package probe

import (
	"context"
	"sync"
	"time"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

const (
	maxIdleTunnels = 64
	// kubeletHandshake is what a healthy API server and kubelet add to the handshake of a port-forward.
	kubeletHandshake = 200 * time.Millisecond
	// hungHandshake frees the place of a handshake that gets no answer. client-go waits for one without limit.
	hungHandshake = 15 * time.Second
)

// tunnels gives each request to a pod a port-forward to itself. A runtime closes the whole port-forward when one
// connection is refused, and that would cut off the slow requests that the pod is still finishing.
type tunnels struct {
	conn *kube.Connection
	// ctx closes the idle tunnels when it ends.
	ctx  context.Context
	pod  *snapshot.Pod
	port int32

	idle chan *kube.Tunnel
	// opening has a place for each tunnel that may be opened at the same time. Without a limit, a slow API server
	// gets one more for each request that waits, and becomes slower still.
	opening chan struct{}
}

// newTunnels allows enough handshakes at once for a healthy API server to give each request a new tunnel.
func newTunnels(
	ctx context.Context, conn *kube.Connection, pod *snapshot.Pod, port int32, interval time.Duration,
) *tunnels {
	network := min(conn.Handshake, time.Second) // The rest was a credential plugin.
	atOnce := 2 + (network+kubeletHandshake)/max(interval, time.Second/maxTunnelRate)
	return &tunnels{
		conn: conn, ctx: ctx, pod: pod, port: port,
		idle: make(chan *kube.Tunnel, maxIdleTunnels), opening: make(chan struct{}, atOnce),
	}
}

// take opens a tunnel only if none is idle.
func (p *tunnels) take(ctx context.Context) (*kube.Tunnel, error) {
	select {
	case tunnel := <-p.idle:
		return tunnel, nil
	default:
	}
	select {
	case tunnel := <-p.idle:
		return tunnel, nil
	case p.opening <- struct{}{}:
		free := sync.OnceFunc(func() { <-p.opening })
		defer free()
		defer time.AfterFunc(hungHandshake, free).Stop()
		return p.open()
	case <-ctx.Done():
		return nil, errNotSent
	}
}

func (p *tunnels) open() (*kube.Tunnel, error) {
	tunnel, err := p.conn.OpenTunnel(p.pod.Namespace, p.pod.Name)
	if err == nil {
		forget := context.AfterFunc(p.ctx, func() { _ = tunnel.Close() })
		go func() {
			<-tunnel.CloseChan()
			forget() // Each refusal closes a tunnel, and ctx would hold the buffers of all of them.
		}()
	}
	return tunnel, err
}

// reuse waits for the connection's end, because an error at that point would close the tunnel too.
func (p *tunnels) reuse(tunnel *kube.Tunnel, forwarded *kube.Forwarded) {
	problem := <-forwarded.Ended
	forwarded.Release()
	if problem != "" {
		_ = tunnel.Close()
		return
	}
	p.giveBack(tunnel)
}

func (p *tunnels) giveBack(tunnel *kube.Tunnel) {
	select {
	case p.idle <- tunnel:
	default:
		_ = tunnel.Close()
	}
}
