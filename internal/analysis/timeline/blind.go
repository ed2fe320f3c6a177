package timeline

import (
	"slices"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
)

// Blind is a time in which a watch delivered late, or not at all. While it lasts,
// it ends Never and counts as Lost.
type Blind struct {
	Span
	Watch  record.Watch
	Missed record.Missed
}

func (tl *Timeline) openBlind(at time.Duration, blind record.Blind) {
	if tl.open(blind.Watch) < 0 {
		tl.Blind = append(tl.Blind, Blind{Span{at - blind.Ago, Never}, blind.Watch, record.Lost})
	}
}

func (tl *Timeline) closeBlind(at time.Duration, sight record.Sight) {
	switch i := tl.open(sight.Watch); {
	case i < 0:
	case sight.Missed == "":
		tl.Blind = slices.Delete(tl.Blind, i, i+1)
	default:
		// The changes that ended it bear this very stamp, and belong inside.
		tl.Blind[i].To, tl.Blind[i].Missed = max(at, tl.Blind[i].From)+1, sight.Missed
	}
}

func (tl *Timeline) open(watch record.Watch) int {
	return slices.IndexFunc(tl.Blind, func(b Blind) bool { return b.Watch == watch && b.To == Never })
}

// BlindTo gives the times in which a watch's changes were not seen as they happened,
// and those of them in which some were never seen.
func (tl *Timeline) BlindTo(watch record.Watch) (blind, lost Spans) {
	blind, lost = tl.recordedBlind(watch)
	return blind.Plus(tl.Behind(watch)...), lost
}

func (tl *Timeline) recordedBlind(watch record.Watch) (blind, lost Spans) {
	for _, b := range tl.Blind {
		if b.Watch != watch && b.Watch != record.Process {
			continue
		}
		blind = append(blind, b.Span)
		if b.Missed == record.Lost {
			lost = append(lost, b.Span)
		}
	}
	return Union(blind...), Union(lost...)
}
