package writer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/errkind"
)

// LockName is the Lease that one run at a time holds.
const LockName = "spotchaos"

const (
	// DefaultLockDuration is how long a dead run's lock outlives it.
	DefaultLockDuration = 20 * time.Second
	// clockSlack allows for what two computers may be off from the API server's clock.
	clockSlack = 2 * time.Second
	// longestRenewalInterval holds for a long lock too, so that others can soon tell whether its holder lives.
	longestRenewalInterval = 2 * time.Second
	// longestExpiryAwaited bounds the wait for a dead holder's lock to expire.
	longestExpiryAwaited = 30 * time.Second
	// longestSilenceAwaited bounds the wait for a renewal of a lock that lasts longer than that.
	longestSilenceAwaited = 10 * time.Second
)

// Claim says who wants the lock.
type Claim struct {
	Namespace, Run string
	// By is "user@host".
	By string
	// Duration is 0 for the default.
	Duration time.Duration
	// Selectors are those from whose nodes the run chooses. An empty one means the spot nodes.
	Selectors []string
}

// Whoami is the By of this process.
func Whoami() string {
	name := "unknown"
	if me, err := user.Current(); err == nil {
		name = me.Username
	}
	host, _ := os.Hostname() // it only informs
	return name + "@" + host
}

func (c Claim) holder() string { return c.By + " (" + c.Run + ")" }

// HeldError says that another run has the lock.
type HeldError struct {
	Namespace, Holder string
	// Expires is zero if the holder is alive. It is set if the holder has stopped renewing the lock.
	Expires time.Time
}

func (e *HeldError) Error() string {
	if !e.Expires.IsZero() {
		return fmt.Sprintf("the run of %s has stopped renewing its lock (Lease %s/%s) and is probably dead, "+
			"but the lock expires only at %s, in %s", e.Holder, e.Namespace, LockName,
			e.Expires.Format(time.RFC3339), time.Until(e.Expires).Round(time.Second))
	}
	return fmt.Sprintf("another run holds the lock (Lease %s/%s): %s; wait for it, or end it with `spotchaos stop`", e.Namespace, LockName, e.Holder)
}

func (*HeldError) Unwrap() error { return errkind.ErrRefused }

// lock is not client-go's leader election, which waits for a holder where a
// run must name it and leave, and which cannot say whether the lease is still good.
type lock struct {
	Claim
	conn   *kube.Connection
	leases leases.LeaseInterface
	// goodUntil is on our own clock, and ends well before anyone may take the lease.
	goodUntil atomic.Pointer[time.Time]
	// inherited is set if the Lease was there to take over, and untidy once an undo has failed.
	inherited bool
	untidy    atomic.Bool
	stop      context.CancelFunc
	renewing  sync.WaitGroup
}

func acquire(ctx context.Context, conn *kube.Connection, claim Claim, lost func(error)) (*lock, error) {
	claim.Duration = cmp.Or(claim.Duration, DefaultLockDuration).Round(time.Second)
	// The watches' connection, so that a renewal never queues behind a burst of evictions.
	l := &lock{Claim: claim, conn: conn, leases: conn.Watcher.CoordinationV1().Leases(claim.Namespace), stop: func() {}}
	if err := l.take(ctx); err != nil {
		var held *HeldError
		if errors.As(err, &held) {
			return nil, held
		}
		// The write may have landed, though its reply did not.
		if transient(err) || ctx.Err() != nil {
			err = errors.Join(err, l.release(ctx))
		}
		return nil, fmt.Errorf("taking the lock in namespace %s (--state-namespace): %w", claim.Namespace, err)
	}
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	l.renewing.Go(func() { l.renew(renewing, lost) })
	return l, nil
}

// take waits to see whether another holder lives: until it renews its lease, or lets it expire.
func (l *lock) take(ctx context.Context) error {
	var firstSeen string
	for began := time.Now(); ; {
		var other *coordinationv1.Lease
		err := persist(ctx, writePatience, func(ctx context.Context) (err error) {
			other, err = l.write(ctx, true)
			return err
		})
		if err != nil || other == nil {
			return err
		}
		firstSeen = cmp.Or(firstSeen, other.ResourceVersion)
		switch left := remaining(l.conn, other); {
		case other.ResourceVersion != firstSeen:
			return &HeldError{Namespace: l.Namespace, Holder: holderOf(other)}
		case left > longestExpiryAwaited && time.Since(began) > longestSilenceAwaited:
			return &HeldError{Namespace: l.Namespace, Holder: holderOf(other), Expires: time.Now().Add(left)}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func holderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// remaining goes by the API server's clock, on which every holder writes its renewals.
func remaining(conn *kube.Connection, lease *coordinationv1.Lease) time.Duration {
	if holderOf(lease) == "" || lease.Spec.RenewTime == nil {
		return 0
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return lease.Spec.RenewTime.Add(duration + clockSlack).Sub(conn.ServerNow())
}

var errLockGone = finalError{errors.New("its Lease was deleted")}

// write renews the lease, or, if mayTake, takes a free one. It returns the lease if another holds it.
func (l *lock) write(ctx context.Context, mayTake bool) (*coordinationv1.Lease, error) {
	began, now := time.Now(), metav1.NewMicroTime(l.conn.ServerNow())
	ours := coordinationv1.LeaseSpec{
		HolderIdentity: new(l.holder()), LeaseDurationSeconds: new(int32(l.Duration / time.Second)), AcquireTime: &now, RenewTime: &now,
	}
	lease, err := l.leases.Get(ctx, LockName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && !mayTake:
		return nil, errLockGone
	case apierrors.IsNotFound(err):
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: LockName}, Spec: ours}
		l.nameSelectors(lease)
		_, err = l.leases.Create(ctx, lease, metav1.CreateOptions{})
	case err != nil:
	case holderOf(lease) == l.holder():
		lease.Spec.RenewTime = &now
		_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	case !mayTake || remaining(l.conn, lease) > 0:
		return lease, nil
	default:
		lease.Spec, l.inherited = ours, true
		l.nameSelectors(lease)
		_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		l.goodUntil.Store(new(began.Add(l.Duration * 3 / 4)))
	}
	return nil, err
}

func (l *lock) nameSelectors(lease *coordinationv1.Lease) {
	encoded, _ := json.Marshal(l.Selectors) // plain strings
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, selectorsAnnotation, string(encoded))
}

func (l *lock) renew(ctx context.Context, lost func(error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(l.Duration/10, longestRenewalInterval)):
		}
		var other *coordinationv1.Lease
		err := persist(ctx, time.Until(*l.goodUntil.Load()), func(ctx context.Context) (err error) {
			other, err = l.write(ctx, false)
			return err
		})
		if other != nil {
			err = fmt.Errorf("%s has taken it", holderOf(other))
		}
		if err != nil && ctx.Err() == nil {
			l.goodUntil.Store(new(time.Time{}))
			lost(fmt.Errorf("%w: %w", errLockLost, err))
			return
		}
	}
}

var errLockLost = errors.New("the run lost its lock")

// check asks the wall clock too, since the monotonic one stands still while a computer is suspended.
func (l *lock) check() error {
	if now, until := time.Now(), *l.goodUntil.Load(); now.After(until) || now.Round(0).After(until) {
		return errLockLost
	}
	return nil
}

// release leaves a free Lease behind if an undo has failed. That is what sends a cleanup looking for marked pods.
func (l *lock) release(ctx context.Context) error {
	l.stop()
	l.renewing.Wait()
	l.goodUntil.Store(new(time.Time{}))
	err := persist(context.WithoutCancel(ctx), writePatience, func(ctx context.Context) error {
		lease, err := l.leases.Get(ctx, LockName, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) && l.untidy.Load():
			_, err = l.leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: LockName}}, metav1.CreateOptions{})
		case err != nil, holderOf(lease) != l.holder():
		case l.untidy.Load():
			lease.Spec = coordinationv1.LeaseSpec{}
			_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
		default:
			err = l.leases.Delete(ctx, LockName, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}})
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) && !l.untidy.Load() {
		return l.leftovers([]string{fmt.Sprintf("the Lease %s/%s, which expires by itself (%v)", l.Namespace, LockName, err)})
	}
	return nil
}
