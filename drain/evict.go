package drain

import (
	"context"
	"errors"
	"time"
)

// Evict drains as kubectl does. It respects PDBs, and retries a refused eviction until the timeout.
type Evict struct {
	// Grace limits each pod's own grace period. A negative value means no limit.
	Grace   time.Duration
	Timeout time.Duration
}

// Take implements Method. A pod that cannot be evicted is not an error: it is the drill's result.
func (m Evict) Take(ctx context.Context, door Door, pods []Pod) error {
	deadline := time.Now().Add(m.Timeout)
	return atOnce(ctx, pods, func(ctx context.Context, pod Pod) error {
		evicted, err := evictUntil(ctx, door, pod, deadline, func() time.Duration { return pod.capped(m.Grace) })
		if err == nil && !evicted {
			door.GiveUp(pod)
		}
		return err
	})
}

// Interrupt emulates a notice during which a handler drains the node. When the notice ends, the remaining pods are
// deleted, whatever their PDBs say.
type Interrupt struct {
	Notice time.Duration
}

// Take implements Method.
func (m Interrupt) Take(ctx context.Context, door Door, pods []Pod) error {
	deadline := time.Now().Add(m.Notice)
	return atOnce(ctx, pods, func(ctx context.Context, pod Pod) error {
		// A later delete does not shorten a shutdown that has begun, so the first request must already end with the notice.
		gone, err := evictUntil(ctx, door, pod, deadline, func() time.Duration {
			return pod.capped(max(time.Until(deadline).Round(time.Second), leastGrace))
		})
		if err == nil && !gone {
			gone, err = endsWithin(ctx, door, pod, time.Until(deadline))
		}
		if err != nil || gone {
			return err
		}
		return markAndDelete(ctx, door, pod, leastGrace)
	})
}

const retryPause = time.Second

// evictUntil reports whether the pod is terminating or gone. It stops as soon as that UID has ended, because an
// eviction by name could use up the PDB of a new pod with the same name.
func evictUntil(ctx context.Context, door Door, pod Pod, deadline time.Time, grace func() time.Duration) (bool, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		err := door.Evict(ctx, pod, grace())
		ended := err == nil
		if errors.Is(err, ErrRetry) {
			ended, err = endsWithin(ctx, door, pod, retryPause)
		}
		switch {
		case ended:
			return true, nil
		case errors.Is(err, ErrNeverEvictable), errors.Is(ctx.Err(), context.DeadlineExceeded) &&
			!time.Now().Before(deadline):
			return false, nil
		case err != nil:
			return false, err
		}
	}
}
