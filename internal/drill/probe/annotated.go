package probe

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/scenarios"
)

// These limit the requests per second that annotations can cause: for each probe, and for all of them together.
const (
	maxAnnotatedRate        = 100
	maxAnnotatedRateLocal   = 100
	maxAnnotatedRateCluster = 2000
)

// Wanted is a probe that a Service's annotation asks for.
type Wanted struct {
	Service *snapshot.Service
	URL     string
}

// Label is the probe's name in plans and results.
func (w Wanted) Label() string { return withoutSecrets(w.URL) }

// Annotated lists the probes that the Services of some pods ask for, and the faults of their annotations.
func Annotated(cluster *snapshot.Index, pods []*snapshot.Pod) (wanted []Wanted, faults map[*snapshot.Service]error) {
	services, faults := snapshot.Set[*snapshot.Service]{}, map[*snapshot.Service]error{}
	for _, pod := range lists.Where(pods, (*snapshot.Pod).Serving) {
		for _, service := range cluster.ServicesFor(pod.Namespace, pod.Labels) {
			services[service.UID] = service
		}
	}
	for _, service := range services.Sorted() {
		paths, err := service.ProbePaths()
		if err != nil {
			faults[service] = err
		}
		for _, path := range paths {
			address := "service://" + service.Name + "." + service.Namespace
			if first, _ := service.Port(""); first.Port != path.Port.Port {
				address += fmt.Sprint(":", path.Port.Port)
			}
			if path.Path != "/" {
				address += path.Path
			}
			wanted = append(wanted, Wanted{service, address})
		}
	}
	return wanted, faults
}

// AddAnnotated starts the probes that the Services of some pods ask for, unless they already run.
func (s *Set) AddAnnotated(cluster *snapshot.Index, pods []*snapshot.Pod) {
	wanted, faults := Annotated(cluster, pods)
	interval := max(s.interval(), time.Second/maxAnnotatedRate,
		time.Duration(len(wanted))*time.Second/s.totalAnnotatedRate())
	added := make([]*target, len(wanted))
	var group errgroup.Group
	group.SetLimit(16)
	errs := make([]error, len(wanted))
	for i, w := range wanted {
		if !s.has(w) {
			group.Go(func() error {
				added[i], errs[i] = s.newTarget(s.ctx, scenarios.Probe{URL: w.URL, Interval: new(scenarios.Duration(interval))})
				return nil
			})
		}
	}
	_ = group.Wait() // The errors are in errs.
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range slices.SortedFunc(maps.Keys(faults), snapshot.ByName) {
		s.reportProblem(service, faults[service].Error())
	}
	for i, t := range added {
		if errs[i] != nil {
			s.reportProblem(wanted[i].Service, errs[i].Error())
		} else if t != nil && !slices.ContainsFunc(s.targets, t.sameRequest) {
			s.add(t)
		}
	}
}

func (s *Set) totalAnnotatedRate() time.Duration {
	rate := time.Duration(maxAnnotatedRateLocal)
	if s.remote != nil {
		rate = maxAnnotatedRateCluster
	}
	if s.LongRunning && s.scenario.ProbeRate == nil {
		rate /= 5
	}
	return rate
}

func (s *Set) has(w Wanted) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.targets, func(t *target) bool {
		return t.service != nil && !t.retired && t.service.address == w.URL
	})
}

func (t *target) sameRequest(other *target) bool {
	return other.service != nil && !other.retired && other.request.URL == t.request.URL
}

// add reuses the index of a retired probe of the same Service, so that a long watch stays flat in memory.
func (s *Set) add(t *target) {
	t.Annotated = true
	t.index = slices.IndexFunc(s.targets, func(old *target) bool { return old.retired && old.Label == t.Label })
	if t.index < 0 {
		t.index, s.targets = len(s.targets), append(s.targets, nil)
	}
	s.targets[t.index] = t
	s.start(t)
}

// KeepAnnotated is AddAnnotated for a watch. It also stops the probes that are no longer asked for, and gives those
// that failed their baseline another try after some time.
func (s *Set) KeepAnnotated(cluster *snapshot.Index, pods []*snapshot.Pod) {
	const retryAfter = 10 * time.Minute
	s.mu.Lock()
	for _, t := range lists.Where(s.targets, func(t *target) bool { return t.Annotated && !t.retired }) {
		now := cluster.Services[t.service.UID]
		changed := now == nil || now.Annotations[snapshot.ProbeAnnotation] != t.service.Annotations[snapshot.ProbeAnnotation]
		if changed || (t.Dropped && time.Since(t.startedAt) > retryAfter) {
			s.drop(t)
			t.retired = true
		}
	}
	s.mu.Unlock()
	s.AddAnnotated(cluster, pods)
}

// drop stops a probe, and keeps it out of the result. It needs the mutex.
func (s *Set) drop(t *target) {
	t.stop()
	t.Dropped, t.baselineKnown = true, true
	s.sink(time.Now(), record.Entry{Probe: &record.IndexedProbe{Index: t.index, Probe: t.Probe}})
}

// reportProblem needs the mutex.
func (s *Set) reportProblem(service *snapshot.Service, message string) {
	const mostRemembered = 1000
	problem := record.ProbeProblem{Namespace: service.Namespace, Service: service.Name, Message: message}
	if s.problems[problem] {
		return
	}
	if len(s.problems) >= mostRemembered {
		clear(s.problems)
	}
	s.problems[problem] = true
	zerolog.Ctx(s.ctx).Warn().Str("service", service.Key()).Msgf("the annotation %s was not used: %s",
		snapshot.ProbeAnnotation, message)
	s.sink(time.Now(), record.Entry{ProbeProblem: &problem})
}
