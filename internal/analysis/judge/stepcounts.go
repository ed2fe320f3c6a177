package judge

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// stepCounts is a count over time. Each holds until the next, and the first has always held.
type stepCounts []countChange

type countChange struct {
	at    time.Duration
	count int
}

func constant(count int) stepCounts { return stepCounts{{always, count}} }

// sum makes levels of changes, given in any order.
func sum(changes []countChange) stepCounts {
	slices.SortFunc(changes, func(a, b countChange) int { return cmp.Compare(a.at, b.at) })
	total, count := constant(0), 0
	for i, change := range changes {
		count += change.count
		if i+1 == len(changes) || changes[i+1].at != change.at {
			total = total.then(change.at, count)
		}
	}
	return total
}

// overlap counts how many of the sets hold at each moment.
func overlap(sets []spans) stepCounts {
	var changes []countChange
	for _, set := range sets {
		for _, s := range set {
			changes = append(changes, countChange{s.From, 1})
			if s.To < never {
				changes = append(changes, countChange{s.To, -1})
			}
		}
	}
	return sum(changes)
}

func (l stepCounts) then(at time.Duration, count int) stepCounts {
	switch last := &l[len(l)-1]; {
	case last.at >= at:
		last.count = count
	case last.count != count:
		return append(l, countChange{at, count})
	}
	return l
}

func (l stepCounts) at(t time.Duration) int {
	return l[max(sort.Search(len(l), func(i int) bool { return l[i].at > t })-1, 0)].count
}

func (l stepCounts) last() int { return l[len(l)-1].count }

// until drops the changes after a moment.
func (l stepCounts) until(t time.Duration) stepCounts {
	return l[:max(sort.Search(len(l), func(i int) bool { return l[i].at > t }), 1)]
}

// with combines two counts, moment by moment.
func (l stepCounts) with(other stepCounts, combine func(a, b int) int) stepCounts {
	times := slices.Concat(l, other)
	slices.SortFunc(times, func(a, b countChange) int { return cmp.Compare(a.at, b.at) })
	combined := constant(0)
	for _, change := range times {
		combined = combined.then(change.at, combine(l.at(change.at), other.at(change.at)))
	}
	return combined
}

func add(a, b int) int    { return a + b }
func lesser(a, b int) int { return min(a, b) }

// below gives the times at which the count is under a threshold.
func (l stepCounts) below(threshold stepCounts) (under spans) {
	short := l.with(threshold, func(count, needed int) int { return min(max(needed-count, 0), 1) })
	for i, s := range short {
		if s.count == 0 {
			continue
		}
		until := never
		if i+1 < len(short) {
			until = short[i+1].at
		}
		under = append(under, span{From: s.at, To: until})
	}
	return under
}

// lowest is the least count during some times.
func (l stepCounts) lowest(during spans, ceiling int) int {
	for _, s := range during {
		ceiling = min(ceiling, l.at(s.From))
	}
	for _, change := range l {
		if change.count < ceiling && during.Contains(change.at) {
			ceiling = change.count
		}
	}
	return ceiling
}
