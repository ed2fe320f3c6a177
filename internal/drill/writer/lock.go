package writer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/drill/state"
)

const (
	// DefaultLockDuration is how long a dead run's lock outlives it.
	DefaultLockDuration = 20 * time.Second
	// longestRenewalInterval holds for a long lock too, so that others can soon tell whether its holder lives.
	longestRenewalInterval = 2 * time.Second
	// longestExpiryAwaited bounds the wait for a dead holder's lock to expire.
	longestExpiryAwaited = 30 * time.Second
	// longestSilenceAwaited bounds the wait for a renewal of a lock that lasts longer than that.
	longestSilenceAwaited = 10 * time.Second
)

// lock does not use client-go's leader election. That waits for the holder, where a run must name the holder and
// exit, and it cannot tell whether the Lease is still valid.
type lock struct {
	state.Owner
	conn   *kube.Connection
	leases leases.LeaseInterface
	// validUntil is on our own clock. It ends well before anyone else may take the Lease.
	validUntil atomic.Pointer[time.Time]
	// inherited is set if we took over an existing Lease. hasLeftovers is set once an undo has failed.
	inherited    bool
	hasLeftovers atomic.Bool
	stop         context.CancelFunc
	renewing     sync.WaitGroup
}

func acquire(ctx context.Context, conn *kube.Connection, owner state.Owner, lost func(error)) (*lock, error) {
	owner.Duration = cmp.Or(owner.Duration, DefaultLockDuration).Round(time.Second)
	// Use the connection of the watches, so that a renewal never waits behind a burst of evictions.
	l := &lock{Owner: owner, conn: conn, leases: conn.Watcher.CoordinationV1().Leases(owner.Namespace), stop: func() {}}
	if err := l.waitAndAcquire(ctx); err != nil {
		var held *state.HeldError
		if errors.As(err, &held) {
			return nil, held
		}
		// The write may have been applied although its reply was lost.
		if kube.IsTransient(err) || ctx.Err() != nil {
			err = errors.Join(err, l.release(ctx))
		}
		return nil, fmt.Errorf("taking the lock in namespace %s (--state-namespace): %w", owner.Namespace, err)
	}
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	l.renewing.Go(func() { l.renew(renewing, lost) })
	return l, nil
}

// waitAndAcquire finds out whether another holder is alive. It waits until that holder renews the Lease or lets it
// expire.
func (l *lock) waitAndAcquire(ctx context.Context) error {
	var firstSeen string
	for began := time.Now(); ; {
		var other *coordinationv1.Lease
		err := kube.Retry(ctx, kube.WriteTimeout, func(ctx context.Context) (err error) {
			other, err = l.write(ctx, true)
			return err
		})
		if err != nil || other == nil {
			return err
		}
		firstSeen = cmp.Or(firstSeen, other.ResourceVersion)
		switch left := state.Remaining(l.conn, other); {
		case other.ResourceVersion != firstSeen:
			return &state.HeldError{Namespace: l.Namespace, Holder: state.HolderOf(other)}
		case left > longestExpiryAwaited && time.Since(began) > longestSilenceAwaited:
			return &state.HeldError{Namespace: l.Namespace, Holder: state.HolderOf(other), Expires: time.Now().Add(left)}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

var errLockGone = kube.Final(errors.New("its Lease was deleted"))

// write renews the lease, or, if mayTake, takes a free one. It returns the lease if another holds it.
func (l *lock) write(ctx context.Context, mayTake bool) (*coordinationv1.Lease, error) {
	began, now := time.Now(), metav1.NewMicroTime(l.conn.ServerNow())
	ours := coordinationv1.LeaseSpec{
		HolderIdentity: new(l.Holder()), LeaseDurationSeconds: new(int32(l.Duration / time.Second)), AcquireTime: &now,
		RenewTime: &now,
	}
	lease, err := l.leases.Get(ctx, state.LockName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && !mayTake:
		return nil, errLockGone
	case apierrors.IsNotFound(err):
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: state.LockName}, Spec: ours}
		l.nameSelectors(lease)
		_, err = l.leases.Create(ctx, lease, metav1.CreateOptions{})
	case err != nil:
	case state.HolderOf(lease) == l.Holder():
		lease.Spec.RenewTime = &now
		_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	case !mayTake || state.Remaining(l.conn, lease) > 0:
		return lease, nil
	default:
		lease.Spec, l.inherited = ours, true
		l.nameSelectors(lease)
		_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		l.validUntil.Store(new(began.Add(l.Duration * 3 / 4)))
	}
	return nil, err
}

func (l *lock) nameSelectors(lease *coordinationv1.Lease) {
	encoded, _ := json.Marshal(l.Selectors) // plain strings
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, state.SelectorsAnnotation, string(encoded))
}

func (l *lock) renew(ctx context.Context, lost func(error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(l.Duration/10, longestRenewalInterval)):
		}
		var other *coordinationv1.Lease
		err := kube.Retry(ctx, time.Until(*l.validUntil.Load()), func(ctx context.Context) (err error) {
			other, err = l.write(ctx, false)
			return err
		})
		if other != nil {
			err = fmt.Errorf("%s has taken it", state.HolderOf(other))
		}
		if err != nil && ctx.Err() == nil {
			l.validUntil.Store(new(time.Time{}))
			lost(fmt.Errorf("%w: %w", errLockLost, err))
			return
		}
	}
}

var errLockLost = errors.New("the run lost its lock")

// check also reads the wall clock, because the monotonic clock stops while a computer is suspended.
func (l *lock) check() error {
	if now, until := time.Now(), *l.validUntil.Load(); now.After(until) || now.Round(0).After(until) {
		return errLockLost
	}
	return nil
}

// release leaves a Lease with no holder if an undo has failed. That tells a later cleanup to look for marked pods.
func (l *lock) release(ctx context.Context) error {
	l.stop()
	l.renewing.Wait()
	l.validUntil.Store(new(time.Time{}))
	err := kube.Retry(context.WithoutCancel(ctx), kube.WriteTimeout, func(ctx context.Context) error {
		lease, err := l.leases.Get(ctx, state.LockName, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) && l.hasLeftovers.Load():
			_, err = l.leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: state.LockName}},
				metav1.CreateOptions{})
		case err != nil, state.HolderOf(lease) != l.Holder():
		case l.hasLeftovers.Load():
			lease.Spec = coordinationv1.LeaseSpec{}
			_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
		default:
			err = l.leases.Delete(ctx, state.LockName, metav1.DeleteOptions{
				Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion},
			})
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) && !l.hasLeftovers.Load() {
		return l.leftovers([]string{
			fmt.Sprintf("the Lease %s/%s, which expires by itself (%v)", l.Namespace, state.LockName, err),
		})
	}
	return nil
}
