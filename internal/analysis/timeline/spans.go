package timeline

import (
	"cmp"
	"slices"
	"time"
)

// Span is the time from From up to, and without, To.
type Span struct{ From, To time.Duration }

// Contains reports whether t lies in the span.
func (s Span) Contains(t time.Duration) bool { return s.From <= t && t < s.To }

// Spans is a set of moments: spans in order, none empty and none touching another.
type Spans []Span

// Union makes a set of any spans.
func Union(spans ...Span) (set Spans) {
	for _, span := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int {
		return cmp.Compare(a.From, b.From)
	}) {
		set = set.extend(span)
	}
	return set
}

// extend adds a span that begins no earlier than the last one.
func (s Spans) extend(span Span) Spans {
	switch {
	case span.To <= span.From:
		return s
	case len(s) > 0 && span.From <= s[len(s)-1].To:
		s[len(s)-1].To = max(s[len(s)-1].To, span.To)
		return s
	}
	return append(s, span)
}

// Plus is the union of two sets.
func (s Spans) Plus(other ...Span) Spans { return Union(slices.Concat(s, other)...) }

// Minus is s without the moments of other.
func (s Spans) Minus(other Spans) (rest Spans) {
	for _, span := range s {
		for _, cut := range other {
			if cut.From < span.To && cut.To > span.From {
				rest = rest.extend(Span{span.From, cut.From})
				span.From = cut.To
			}
		}
		rest = rest.extend(span)
	}
	return rest
}

// Within is the part of s that lies in window.
func (s Spans) Within(window Span) (part Spans) {
	for _, span := range s {
		part = part.extend(Span{max(span.From, window.From), min(span.To, window.To)})
	}
	return part
}

// Contains reports whether t is in the set.
func (s Spans) Contains(t time.Duration) bool {
	return slices.ContainsFunc(s, func(span Span) bool { return span.Contains(t) })
}

// Total is the length of all spans.
func (s Spans) Total() (total time.Duration) {
	for _, span := range s {
		total += span.To - span.From
	}
	return total
}
