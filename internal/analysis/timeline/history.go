package timeline

import (
	"math"
	"sort"
	"time"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// Always is the time of what was already true when the recording began. Never is the time of what has not happened.
// Both leave room for arithmetic.
const (
	Always = time.Duration(math.MinInt64 / 4)
	Never  = time.Duration(math.MaxInt64 / 4)
)

// Version is the state of an object from one moment on.
type Version[T snapshot.Object] struct {
	At     time.Duration
	Object T
	// Gone marks the last state of an object that was deleted at this moment.
	Gone bool
}

// History is the versions of one UID, oldest first. It is empty for an unknown UID.
type History[T snapshot.Object] []Version[T]

// At returns the object as it was at a moment, or nil if it did not exist then.
func (h History[T]) At(t time.Duration) (object T) {
	if i := sort.Search(len(h), func(i int) bool { return h[i].At > t }); i > 0 && !h[i-1].Gone {
		return h[i-1].Object
	}
	return object
}

// Last returns the last known state, even of an object that has gone.
func (h History[T]) Last() (object T) {
	if len(h) > 0 {
		return h[len(h)-1].Object
	}
	return object
}

// Created is when the object was first seen.
func (h History[T]) Created() time.Duration {
	if len(h) == 0 {
		return Never
	}
	return h[0].At
}

// Deleted is when the object went, or Never.
func (h History[T]) Deleted() time.Duration {
	if len(h) == 0 || !h[len(h)-1].Gone {
		return Never
	}
	return h[len(h)-1].At
}

// First is the time of the first version for which holds is true, or Never.
func (h History[T]) First(holds func(T) bool) time.Duration { return h.FirstFrom(Always, holds) }

// FirstFrom is like First for the versions from a moment on.
func (h History[T]) FirstFrom(from time.Duration, holds func(T) bool) time.Duration {
	for _, v := range h {
		if v.At >= from && holds(v.Object) {
			return v.At
		}
	}
	return Never
}

// While gives the times in which the object existed and holds was true.
func (h History[T]) While(holds func(T) bool) (spans Spans) {
	for i, v := range h {
		if v.Gone || !holds(v.Object) {
			continue
		}
		until := Never
		if i+1 < len(h) {
			until = h[i+1].At
		}
		spans = spans.extend(Span{v.At, until})
	}
	return spans
}

// add keeps a history in order, and closed once its object has gone: a UID never comes back.
func (h History[T]) add(at time.Duration, object T, gone bool) History[T] {
	if len(h) == 0 {
		return History[T]{{at, object, gone}}
	}
	if last := h[len(h)-1]; !last.Gone {
		return append(h, Version[T]{max(at, last.At), object, gone})
	}
	return h
}
