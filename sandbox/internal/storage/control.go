package storage

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// notYet asks for another look after a while. It is no failure.
type notYet time.Duration

func (n notYet) Error() string { return "due in " + time.Duration(n).String() }

// control calls reconcile for each object that changes, one at a time, and again after an error.
func control[T any](
	ctx context.Context, informer cache.SharedInformer, reconcile func(context.Context, T) error,
) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	context.AfterFunc(ctx, queue.ShutDown)
	work := func(key string) {
		defer queue.Done(key)
		var err error
		if object, exists, _ := informer.GetStore().GetByKey(key); exists {
			err = reconcile(ctx, object.(T))
		}
		if wait, ok := errors.AsType[notYet](err); ok {
			queue.AddAfter(key, time.Duration(wait))
		} else if err != nil {
			klog.ErrorS(err, "Storage will try again", "object", key)
			queue.AddRateLimited(key)
		} else {
			queue.Forget(key)
		}
	}
	go func() {
		for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
			work(key)
		}
	}()

	enqueue := func(object any) {
		if key, err := cache.MetaNamespaceKeyFunc(object); err == nil {
			queue.Add(key)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) },
	})
	return err
}
