package observe

import (
	"context"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
)

const (
	stallCheck = 20 * time.Millisecond
	// stallLimit is the error that an exact measurement may have.
	stallLimit = 50 * time.Millisecond
)

// noticeStalls records the times in which this process did not run, under a CPU
// limit or a closed lid. What arrived meanwhile is stamped late.
func (o *Observer) noticeStalls(ctx context.Context) {
	for {
		asleep := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-time.After(stallCheck):
		}
		now := time.Now()
		slept := now.Sub(asleep)
		// The monotonic clock stands still while a computer is suspended, and the wall clock does not.
		suspended := now.Round(0).Sub(asleep.Round(0))-slept > 5*time.Second
		if slept <= stallCheck+stallLimit && !suspended {
			continue
		}
		missed := record.Late
		if suspended {
			missed = record.Lost
		}
		o.locked(func() {
			o.sink(now, record.Entry{WatchGapStart: &record.WatchGapStart{Watch: record.Process, Ago: slept}})
			o.sink(now.Add(stallCheck), record.Entry{WatchGapEnd: &record.WatchGapEnd{Watch: record.Process, Missed: missed}})
		})
	}
}
