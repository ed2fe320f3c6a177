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

// monitor judges the recording while it grows. The waiting steps, the abort limits and the progress reports all use it.
type monitor struct {
	statuses chan judge.Status
	// activity is the stage, and what a step waits for if that is not the recovery.
	activity atomic.Pointer[Progress]
	stop     func()
}

// logEvery is the longest time between two log lines while a run waits.
const logEvery = 10 * time.Second

func (d *drill) startMonitor(ctx context.Context) *monitor {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	m := &monitor{statuses: make(chan judge.Status), stop: func() { cancel(); <-stopped }}
	m.enter(StageBaseline, "the baseline")
	go func() {
		defer close(stopped)
		report := d.progressReporter(ctx)
		for ctx.Err() == nil {
			began := time.Now()
			status := d.folder.Status()
			switch activity := m.activity.Load(); {
			case d.folder.Err() != nil:
				d.cancel(d.folder.Err())
			case status.Abort != "":
				d.cancel(&earlyEnd{Reason: result.EndedAborted, Detail: "aborted: " + status.Abort})
			default:
				report(Progress{
					Stage: activity.Stage, WaitingFor: cmp.Or(activity.WaitingFor, status.Waiting), Result: status.Result,
				})
			}
			select {
			case m.statuses <- status:
			default: // No step is waiting.
			}
			select {
			case <-ctx.Done():
			case <-time.After(runfolder.PollInterval(time.Since(began))):
			}
		}
	}()
	return m
}

func (m *monitor) enter(stage Stage, waitingFor string) {
	m.activity.Store(&Progress{Stage: stage, WaitingFor: waitingFor})
}

// progressReporter calls the caller's functions. Without any, it logs what the run waits for.
func (d *drill) progressReporter(ctx context.Context) func(Progress) {
	var logged string
	var loggedAt time.Time
	return func(p Progress) {
		if d.OnProgress != nil {
			d.OnProgress(p)
		}
		if d.Progress != nil {
			d.Progress(p.Result, p.WaitingFor)
		}
		if d.OnProgress != nil || d.Progress != nil || p.WaitingFor == "" || len(p.Result.Nodes) == 0 {
			return
		}
		changed := p.WaitingFor != logged && time.Since(loggedAt) > time.Second
		if changed || time.Since(loggedAt) > logEvery {
			logged, loggedAt = p.WaitingFor, time.Now()
			zerolog.Ctx(ctx).Info().Int("recovered", p.Result.Summary.Recovered).Int("victims", p.Result.Summary.Victims).
				Msg("waiting for " + p.WaitingFor)
		}
	}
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
