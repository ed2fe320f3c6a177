package writer

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
)

const (
	// writePatience bounds the retries of a disruption, and undoPatience those of
	// an undo, which must outlast an API server that is away for a while.
	writePatience = 15 * time.Second
	undoPatience  = time.Minute
	// notePatience bounds a write that a run can do without.
	notePatience   = 5 * time.Second
	attemptTimeout = 15 * time.Second
	// replyGrace is how long a request that is under way may finish after a cancel, so that it does not land after the undo.
	replyGrace = 5 * time.Second
)

var errNoAnswer = errors.New("the API server did not answer in time")

// attempt makes one request.
func attempt(ctx context.Context, request func(context.Context) error) error {
	lingering, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(replyGrace, cancel) })()
	err := request(lingering)
	if lingering.Err() != nil && mayYetLand(err) && !errors.As(err, new(*kube.LoginError)) {
		return errNoAnswer // says more than "context canceled"
	}
	return err
}

// persist repeats a request until it has an answer that repeating will not change. A
// reply may be lost after the write has landed, so every request must be safe to repeat.
func persist(ctx context.Context, patience time.Duration, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pause := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: time.Second}
	for {
		err := attempt(ctx, request)
		if !transient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause.Step()):
		}
	}
}

// finalError is an answer of our own, which no retry will change.
type finalError struct{ error }

func (f finalError) Unwrap() error { return f.error }

func transient(err error) bool {
	var status apierrors.APIStatus
	if err == nil || errors.As(err, &finalError{}) {
		return false
	}
	if !errors.As(err, &status) {
		return true // no answer at all
	}
	code := status.Status().Code
	return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusConflict ||
		code == http.StatusRequestTimeout || code == http.StatusUnauthorized // a token may just have been rotated
}

// mayYetLand reports whether a write that failed so may still be under way in the API server, or on the way to it.
func mayYetLand(err error) bool {
	return err != nil && (!errors.As(err, new(apierrors.APIStatus)) || apierrors.IsTimeout(err))
}
