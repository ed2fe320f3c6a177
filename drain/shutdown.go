package drain

import (
	"context"
	"slices"
	"time"
)

// Shutdown emulates a kubelet's graceful node shutdown, which is how a GKE Spot VM ends. PDBs are ignored, ordinary
// pods stop before critical ones, and a replacement is created only after the old pod has exited.
// https://kubernetes.io/docs/concepts/cluster-administration/node-shutdown/#graceful-node-shutdown
type Shutdown struct {
	Notice, CriticalNotice time.Duration
}

// Take implements Method.
func (m Shutdown) Take(ctx context.Context, door Door, pods []Pod) error {
	ordinary := slices.DeleteFunc(slices.Clone(pods), func(p Pod) bool { return p.Critical })
	critical := slices.DeleteFunc(slices.Clone(pods), func(p Pod) bool { return !p.Critical })
	if err := stopWithin(ctx, door, ordinary, m.Notice); err != nil {
		return err
	}
	return stopWithin(ctx, door, critical, m.CriticalNotice)
}

// stopWithin returns when every pod has ended, or the notice has.
func stopWithin(ctx context.Context, door Door, pods []Pod, notice time.Duration) error {
	return markAll(ctx, door, pods, func(ctx context.Context, pod Pod) error {
		grace := max(pod.capped(notice).Truncate(time.Second), leastGrace)
		// A deadline stops a pod with no deletionTimestamp, which would start its replacement too soon.
		stop := door.Delete
		if pod.ReplacedEarly {
			stop = door.SetDeadline
		}
		if err := stop(ctx, pod, grace); err != nil {
			return err
		}
		if _, err := endsWithin(ctx, door, pod, notice); err != nil || !pod.ReplacedEarly {
			return err
		}
		// Under a deadline a pod keeps all its own grace. Deleting it now starts its replacement on time.
		return door.Remove(ctx, pod)
	})
}
