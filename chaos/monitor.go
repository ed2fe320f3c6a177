package chaos

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/judge"
	"github.com/spotchaos/spotchaos/internal/analysis/runfolder"
)

// monitor judges the recording as it grows. It feeds the steps that wait, the abort limits and the progress.
type monitor struct {
	statuses chan judge.Status
	// doing is what a step waits for, if not for recovery.
	doing atomic.Pointer[string]
	stop  func()
}

// logEvery is the longest that a run waits without saying so.
const logEvery = 10 * time.Second

func (d *drill) startMonitor(ctx context.Context) *monitor {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	m := &monitor{statuses: make(chan judge.Status), stop: func() { cancel(); <-stopped }}
	m.doing.Store(new("the baseline"))
	go func() {
		defer close(stopped)
		var logged string
		var loggedAt time.Time
		for ctx.Err() == nil {
			began := time.Now()
			status := d.folder.Status()
			waiting := cmp.Or(*m.doing.Load(), status.Waiting)
			switch {
			case d.folder.Err() != nil:
				d.cancel(d.folder.Err())
			case status.Abort != "":
				d.cancel(&earlyEnd{Reason: result.EndedAborted, Detail: "aborted: " + status.Abort})
			case d.Progress != nil:
				d.Progress(status.Result, waiting)
			case waiting != "" && len(status.Result.Nodes) > 0 && (waiting != logged && time.Since(loggedAt) > time.Second || time.Since(loggedAt) > logEvery):
				logged, loggedAt = waiting, time.Now()
				zerolog.Ctx(ctx).Info().Int("recovered", status.Result.Summary.Recovered).Int("victims", status.Result.Summary.Victims).Msg("waiting for " + waiting)
			}
			select {
			case m.statuses <- status:
			default: // no step is waiting
			}
			select {
			case <-ctx.Done():
			case <-time.After(runfolder.PollInterval(time.Since(began))):
			}
		}
	}()
	return m
}

// await returns the first status for which done is true, of those that were judged after this call.
func (m *monitor) await(ctx context.Context, done func(judge.Status) bool) (judge.Status, error) {
	for first := true; ; first = false {
		select {
		case <-ctx.Done():
			return judge.Status{}, context.Cause(ctx)
		case status := <-m.statuses:
			if !first && done(status) {
				return status, nil
			}
		}
	}
}
