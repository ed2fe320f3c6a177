// Package probe sends the requests that show what users would have seen.
package probe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/scenarios"
)

const (
	defaultTimeout  = 2 * time.Second
	defaultBaseline = 2 * time.Second
	requestInterval = 100 * time.Millisecond
	// queryInterval suits what costs more than a request: a command or a query.
	queryInterval = time.Second
)

// check makes one request. Its error goes into the recording, so it must hold no secret.
type check func(context.Context) error

// unsure is a failure that says nothing about the target.
type unsure struct{ error }

type target struct {
	record.Probe
	timeout time.Duration
	check   check

	// These count what has ended, under Set.mu.
	ended, failed int
	failure       string
}

// Set is a scenario's probes, and its abort query.
type Set struct {
	targets  []*target
	baseline time.Duration

	mu       sync.Mutex
	stop     context.CancelFunc
	inFlight sync.WaitGroup
}

// New prepares the probes, and reads their secrets from the environment.
func New(ctx context.Context, conn *kube.Connection, s *scenarios.Scenario) (*Set, error) {
	set := &Set{baseline: s.Baseline.Or(defaultBaseline), stop: func() {}}
	for i, p := range s.Probes {
		t, err := newTarget(ctx, conn, p)
		if err != nil {
			return nil, fmt.Errorf("probe %d: %w", i+1, err)
		}
		set.targets = append(set.targets, t)
	}
	if condition := s.Abort.PromQL; condition != nil {
		check, err := promQL(condition, false)
		if err != nil {
			return nil, fmt.Errorf("the abort query: %w", err)
		}
		set.targets = append(set.targets, &target{
			Probe:   record.Probe{Label: condition.Query, Interval: queryInterval, Aborts: true},
			timeout: defaultTimeout, check: check,
		})
	}
	return set, nil
}

// Described is what a recording's header says of the probes.
func (s *Set) Described() (probes []record.Probe) {
	for _, t := range s.targets {
		probes = append(probes, t.Probe)
	}
	return probes
}

// Start sends requests on a fixed schedule, however long the earlier ones take, so that an outage does not reduce
// the number of samples. Requests that ctx cancels are not counted.
func (s *Set) Start(ctx context.Context, sink record.Sink) {
	sending, stop := context.WithCancel(ctx)
	s.stop = stop
	for i, t := range s.targets {
		s.inFlight.Go(func() {
			ticker := time.NewTicker(t.Interval)
			defer ticker.Stop()
			for sending.Err() == nil {
				s.inFlight.Go(func() { s.send(ctx, i, sink) })
				select {
				case <-sending.Done():
				case <-ticker.C:
				}
			}
		})
	}
}

func (s *Set) send(ctx context.Context, index int, sink record.Sink) {
	t := s.targets[index]
	request, cancel := context.WithTimeoutCause(ctx, t.timeout, fmt.Errorf("no answer within %s", t.timeout))
	defer cancel()
	sent := time.Now()
	err := t.check(request)
	sample := record.Sample{Probe: index, Latency: time.Since(sent), Unsure: errors.As(err, &unsure{})}
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	t.ended++
	if err != nil {
		sample.Failure = err.Error()
		t.failed, t.failure = t.failed+1, sample.Failure
	}
	s.mu.Unlock()
	sink(sent, record.Entry{Sample: &sample})
}

// Stop sends no more, and waits for the requests that are under way: they may be the ones that fail.
func (s *Set) Stop() {
	s.stop()
	s.inFlight.Wait()
}

// AwaitBaseline refuses a run if a quarter of some probe's requests fail before anything is disrupted.
func (s *Set) AwaitBaseline(ctx context.Context) error {
	for ends := time.Now().Add(s.baseline); len(s.targets) > 0; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(max(time.Until(ends), requestInterval)):
		}
		if complete, err := s.judgeBaseline(); complete {
			return err
		}
	}
	return nil
}

func (s *Set) judgeBaseline() (complete bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.targets {
		switch {
		case t.ended == 0, t.failed > 0 && t.ended < 4: // one failure is not yet a rate
			return false, nil
		case t.Aborts && t.failed > 0:
			return true, errkind.Refused("the abort query %s fails before any disruption: %s", t.Label, t.failure)
		case t.failed*4 >= t.ended:
			return true, errkind.Refused("probe %s failed %d of %d times before any disruption: %s; fix the target or the probe",
				t.Label, t.failed, t.ended, t.failure)
		}
	}
	return true, nil
}
