package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// WithShutdownPeriods returns a copy of a node, with the shutdown periods that its kubelet really uses. It needs the
// permission to get nodes/proxy.
// https://kubernetes.io/docs/concepts/cluster-administration/node-shutdown/#graceful-node-shutdown
func WithShutdownPeriods(ctx context.Context, conn *kube.Connection, node *snapshot.Node) (*snapshot.Node, error) {
	const timeout = 5 * time.Second
	body, err := conn.Client.CoreV1().RESTClient().Get().Resource("nodes").Name(node.Name).SubResource("proxy").
		Suffix("configz").Timeout(timeout).DoRaw(ctx)
	var answer struct {
		Config *struct {
			FeatureGates map[string]bool `json:"featureGates"`
			Total        metav1.Duration `json:"shutdownGracePeriod"`
			Critical     metav1.Duration `json:"shutdownGracePeriodCriticalPods"`
			ByPriority   []struct {
				Seconds int64 `json:"shutdownGracePeriodSeconds"`
			} `json:"shutdownGracePeriodByPodPriority"`
		} `json:"kubeletconfig"`
	}
	if err = cmp.Or(err, json.Unmarshal(body, &answer)); err != nil || answer.Config == nil {
		return nil, fmt.Errorf("reading the kubelet configuration of node %s: %w", node.Name,
			cmp.Or(err, errors.New("it is empty")))
	}
	config, read := answer.Config, *node
	read.Shutdown = &snapshot.ShutdownPeriods{Total: config.Total.Duration, Critical: config.Critical.Duration}
	for _, period := range config.ByPriority {
		read.Shutdown.Total += time.Duration(period.Seconds) * time.Second
	}
	if on, set := config.FeatureGates["GracefulNodeShutdown"]; set && !on {
		read.Shutdown = &snapshot.ShutdownPeriods{}
	}
	return &read, nil
}

// ReadShutdownPeriods asks one kubelet of each spot pool. A node whose kubelet cannot be asked stays as it is.
func ReadShutdownPeriods(ctx context.Context, conn *kube.Connection, cluster *snapshot.Cluster) {
	byPool := map[string]*snapshot.Node{}
	for _, node := range cluster.Nodes.Sorted() {
		if id := provider.Identify(node); id.Spot && node.IsReady() {
			byPool[id.Pool] = cmp.Or(byPool[id.Pool], node)
		}
	}
	var mu sync.Mutex
	var group sync.WaitGroup
	for _, node := range byPool {
		group.Go(func() {
			read, err := WithShutdownPeriods(ctx, conn, node)
			if err != nil {
				zerolog.Ctx(ctx).Debug().Err(err).Msg("graceful node shutdown is not checked")
				return
			}
			mu.Lock()
			defer mu.Unlock()
			cluster.Nodes[node.UID] = read
		})
	}
	group.Wait()
}
