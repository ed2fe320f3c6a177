package forecast

import (
	"cmp"
	"math"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/history"
	"github.com/spotchaos/spotchaos/internal/method"
	"github.com/spotchaos/spotchaos/internal/migrate/check"
	"github.com/spotchaos/spotchaos/internal/say"
)

// Basis says how we know what a loss costs.
type Basis string

// The bases.
const (
	FromPreemption Basis = "preemption"
	FromDrill      Basis = "drill"
	FromRehearsal  Basis = "rehearsal"
	FromManifest   Basis = "manifest"
)

// bases has the best first.
var bases = []Basis{FromPreemption, FromDrill, FromRehearsal, FromManifest}

// defaultDead is for a pod that stops while it is still an endpoint.
const defaultDead = 1.0

// evidence holds what was measured, by workload and basis.
type evidence struct {
	samples map[string]map[Basis][]history.Sample
	// nodeWait is the mean wait of the replacements that needed a new node.
	nodeWait float64
}

func (f *forecaster) gatherEvidence() evidence {
	e, waits := evidence{samples: map[string]map[Basis][]history.Sample{}}, 0.0
	// A drill on simulated kubelets is only a rehearsal, unless the forecast is for that very cluster.
	isSandbox := slices.ContainsFunc(f.Set.Cluster.Nodes.Sorted(), func(n *snapshot.Node) bool { return n.Simulated })
	add := func(key string, basis Basis, s *history.Sample) {
		if s == nil {
			return
		}
		if e.samples[key] == nil {
			e.samples[key] = map[Basis][]history.Sample{}
		}
		basis = either(s.Simulated && !isSandbox, FromRehearsal, basis)
		e.samples[key][basis] = append(e.samples[key][basis], *s)
		if s.NodeWaitSeconds > 0 && !s.AtLeast {
			waits++
			e.nodeWait += (s.NodeWaitSeconds - e.nodeWait) / waits
		}
	}
	for _, w := range f.History.Workloads {
		for _, s := range w.Samples {
			add(w.Key(), FromPreemption, &s)
		}
		if w.Drill != nil {
			add(w.Key(), FromDrill, w.Drill.Sample)
		}
	}
	for _, run := range f.Runs {
		isReal := run.Drill == "" && slices.ContainsFunc(run.Nodes, func(n result.Node) bool {
			return n.Cause == "preemption"
		})
		used := false
		for _, w := range run.Workloads {
			key, s := say.Subject(w.Namespace, w.Kind+"/"+w.Name), history.SampleOf(run, w)
			add(key, either(isReal, FromPreemption, FromDrill), s)
			used = used || (s != nil && slices.ContainsFunc(f.workloads, func(own check.Workload) bool {
				return own.String() == key
			}))
		}
		if !used {
			f.note("The run %s is not used, because none of these workloads lost a Ready pod in it with a notice.", run.RunID)
		}
	}
	return e
}

// lossCost is what the loss of a pod costs, in seconds.
type lossCost struct {
	// missing is the time until its replacement is Ready, and dead the time in which it loses its requests.
	missing, dead float64
	basis         Basis
	atLeast       bool
}

func (f *forecaster) drains() bool { return method.Named(f.cloud.Name).RespectsPDBs() }

func (f *forecaster) costOf(w check.Workload, p *rule.Profile) lossCost {
	cost := lossCost{missing: f.startOf(p), dead: either(f.drains() && p.HasPreStop, 0, defaultDead), basis: FromManifest}
	i := slices.IndexFunc(bases, func(basis Basis) bool { return len(f.evidence.samples[w.String()][basis]) > 0 })
	if i < 0 {
		return cost
	}
	samples, withDead := f.evidence.samples[w.String()][bases[i]], 0.0
	cost.basis, cost.missing = bases[i], 0
	for _, s := range samples {
		cost.missing, cost.atLeast = cost.missing+s.MissingSeconds/float64(len(samples)), cost.atLeast || s.AtLeast
		if s.DeadSeconds != nil {
			withDead++
			cost.dead += (*s.DeadSeconds - cost.dead) / withDead
		}
	}
	return cost
}

// startOf is the time until a new pod is Ready. A probe finds it ready only at its next turn.
func (f *forecaster) startOf(p *rule.Profile) float64 {
	const scheduling = 0.5
	if p.ObservedStart > 0 {
		return scheduling + p.ObservedStart.Seconds()
	}
	start, delay, period := cmp.Or(p.StatedStart.Seconds(), f.start), p.ProbeDelay.Seconds(), p.ProbePeriod.Seconds()
	if period > 0 {
		start = math.Ceil(max(start, delay)/period) * period
	}
	return scheduling + start
}
