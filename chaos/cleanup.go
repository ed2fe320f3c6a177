package chaos

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/internal/analysis/runfolder"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/drill/state"
	"github.com/spotchaos/spotchaos/internal/drill/writer"
)

// CleanupResult says what Cleanup found.
type CleanupResult struct {
	// Undone describes each thing that was removed.
	Undone []string `json:"undone"`
	// Live names the runs that are still alive, and were left alone.
	Live []string `json:"live"`
}

// Cleanup undoes what dead runs left in the cluster, as `spotchaos cleanup` does. It is safe to call at any time.
//
// It uses the options that name the cluster, and StateNamespace. If that is empty, it cleans up after the runs of
// every state namespace. The error wraps ErrLeftovers if something remains.
func Cleanup(ctx context.Context, opts Options) (CleanupResult, error) {
	conn, err := kube.Connect(ctx, opts.target())
	if err != nil {
		return CleanupResult{}, err
	}
	owner := state.Owner{
		Namespace: cmp.Or(opts.StateNamespace, metav1.NamespaceDefault),
		Run:       "cleanup-" + runfolder.NewID(conn.ServerNow()), By: state.Whoami(),
	}
	done, err := writer.CleanUp(ctx, conn, owner, opts.StateNamespace == "")
	return CleanupResult(done), err
}
