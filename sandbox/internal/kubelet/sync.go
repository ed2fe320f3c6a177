package kubelet

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// follow calls changed and removed for an informer's objects. A name that returns under another
// UID is a removal and then a change.
func follow[T metav1.Object](informer cache.SharedInformer, changed, removed func(T)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(object.(T)) },
		UpdateFunc: func(before, after any) {
			if before.(T).GetUID() != after.(T).GetUID() {
				removed(before.(T))
			}
			changed(after.(T))
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			removed(object.(T))
		},
	})
	return err
}

// newest picks the later version of an object: a write's reply can overtake the watch.
func newest[T metav1.Object](a, b T) T {
	if order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(),
		b.GetResourceVersion()); err == nil && order > 0 {
		return a
	}
	return b
}

// A reporter keeps an API object in step with the simulation.
type reporter chan struct{}

func newReporter() reporter {
	r := make(reporter, 1)
	r.wake()
	return r
}

// wake says that the object or the simulation has changed.
func (r reporter) wake() {
	select {
	case r <- struct{}{}:
	default:
	}
}

// run calls report after each wake, until ctx ends.
func (r reporter) run(ctx context.Context, report func(context.Context) error) {
	// Changes that take no simulated time go out in one write.
	const settle = 5 * time.Millisecond
	for receive(ctx, r) && sleep(ctx, settle) {
		select {
		case <-r:
		default:
		}
		err := report(ctx)
		// After a conflict or a removal the watch brings news, which wakes us.
		if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			klog.ErrorS(err, "Cannot report a status")
			time.AfterFunc(time.Second, r.wake)
		}
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	return receive(ctx, timer.C)
}

// receive returns false if ctx ends first.
func receive[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
