package timeline

import (
	"slices"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
)

// WatchGap is a time in which a watch delivered late, or not at all. While it lasts,
// it ends Never and counts as Lost.
type WatchGap struct {
	Span
	Watch  record.Watch
	Missed record.Missed
}

func (tl *Timeline) openGap(at time.Duration, gap record.WatchGapStart) {
	if tl.indexOfOpenGap(gap.Watch) < 0 {
		tl.WatchGaps = append(tl.WatchGaps, WatchGap{Span{at - gap.Ago, Never}, gap.Watch, record.Lost})
	}
}

func (tl *Timeline) closeGap(at time.Duration, end record.WatchGapEnd) {
	switch i := tl.indexOfOpenGap(end.Watch); {
	case i < 0:
	case end.Missed == "":
		tl.WatchGaps = slices.Delete(tl.WatchGaps, i, i+1)
	default:
		// The changes that ended the gap have this same time, and must fall inside it.
		tl.WatchGaps[i].To, tl.WatchGaps[i].Missed = max(at, tl.WatchGaps[i].From)+1, end.Missed
	}
}

func (tl *Timeline) indexOfOpenGap(watch record.Watch) int {
	return slices.IndexFunc(tl.WatchGaps, func(b WatchGap) bool { return b.Watch == watch && b.To == Never })
}

// GapsOf gives the times in which a watch's changes were not seen as they happened,
// and those of them in which some were never seen.
func (tl *Timeline) GapsOf(watch record.Watch) (gap, lost Spans) {
	gap, lost = tl.recordedGaps(watch)
	return gap.Plus(tl.DelaysOf(watch)...), lost
}

func (tl *Timeline) recordedGaps(watch record.Watch) (gap, lost Spans) {
	for _, b := range tl.WatchGaps {
		if b.Watch != watch && b.Watch != record.Process {
			continue
		}
		gap = append(gap, b.Span)
		if b.Missed == record.Lost {
			lost = append(lost, b.Span)
		}
	}
	return Union(gap...), Union(lost...)
}
