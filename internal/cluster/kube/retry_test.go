package kube

import (
	"context"
	"io"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestRetryRepeatsOnlyWhatMayChange(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	for name, c := range map[string]struct {
		first    error
		attempts int
	}{
		"no answer":         {io.ErrUnexpectedEOF, 2},
		"conflict":          {apierrors.NewConflict(pods, "web", nil), 2},
		"too many requests": {apierrors.NewTooManyRequests("busy", 1), 2},
		"forbidden":         {apierrors.NewForbidden(pods, "web", nil), 1},
		"our own refusal":   {Final(io.ErrUnexpectedEOF), 1},
	} {
		attempts := 0
		err := Retry(t.Context(), time.Minute, func(context.Context) error {
			if attempts++; attempts == 1 {
				return c.first
			}
			return nil
		})
		if attempts != c.attempts || (err == nil) != (c.attempts == 2) {
			t.Errorf("%s: %d attempts and error %v, want %d attempts", name, attempts, err, c.attempts)
		}
	}
}
