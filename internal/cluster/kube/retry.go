package kube

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// WriteTimeout limits the retries of a normal request.
	WriteTimeout   = 15 * time.Second
	attemptTimeout = 15 * time.Second
	// replyGrace is how long a running request may continue after a cancel, so that it is not applied after the undo.
	replyGrace = 5 * time.Second
)

var errNoAnswer = errors.New("the API server did not answer in time")

// Attempt makes one request.
func Attempt(ctx context.Context, request func(context.Context) error) error {
	lingering, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(replyGrace, cancel) })()
	err := request(lingering)
	if lingering.Err() != nil && MayStillApply(err) && !errors.As(err, new(*LoginError)) {
		return errNoAnswer // says more than "context canceled"
	}
	return err
}

// Retry repeats a request until it succeeds or fails permanently. A reply can be lost after the write was applied,
// so every request must be safe to repeat.
func Retry(ctx context.Context, timeout time.Duration, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pause := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: time.Second}
	for {
		err := Attempt(ctx, request)
		if !IsTransient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause.Step()):
		}
	}
}

// finalError is an error that no retry will change.
type finalError struct{ error }

// Final marks an error so that Retry returns it at once.
func Final(err error) error { return finalError{err} }

func (f finalError) Unwrap() error { return f.error }

func IsTransient(err error) bool {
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

// MayStillApply reports whether a write that failed with err may still reach the API server, or still be running in it.
func MayStillApply(err error) bool {
	return err != nil && (!errors.As(err, new(apierrors.APIStatus)) || apierrors.IsTimeout(err))
}
