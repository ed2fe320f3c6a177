// Package judge turns a timeline into a result. It is a pure function of the
// timeline, so the live view, the early finish, an abort and `report` all agree.
package judge

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
)

type (
	podHistory     = timeline.History[*snapshot.Pod]
	podVersion     = timeline.Version[*snapshot.Pod]
	serviceHistory = timeline.History[*snapshot.Service]
	span           = timeline.Span
	spans          = timeline.Spans
)

const (
	always = timeline.Always
	never  = timeline.Never
)

// Status is how a run stands at the timeline's Now.
type Status struct {
	// Result has no findings: explaining is package rule's job.
	Result *result.Result
	// Waiting says what has yet to recover, or to stay so. It is empty once the run may finish.
	Waiting string
	// Recovering is set if the verdict depends on what is waited for.
	Recovering bool
	// Returning counts the pods that fell back to on-demand and are still there.
	Returning int
	// Abort names the abort limit that has been passed, if any.
	Abort string
	// Failed is set once an objective is certain to be missed.
	Failed bool
}

// trial is one judgement's working state.
type trial struct {
	*timeline.Timeline
	blind, lost map[record.Watch]spans
	// behind is when the pods' watch lagged. lateAlike is the same if nothing but that watch dates the
	// disruption, so that correcting one end of a figure would spoil it.
	behind, lateAlike spans
	liveNamespaces    map[string]bool

	losses    []*loss
	victims   []*victim
	victimOf  map[types.UID]*victim
	workloads []*workload
	services  []*service
	budgets   []*budget
	probes    []*probe
}

// Judge measures and judges a run, finished or not.
func Judge(tl *timeline.Timeline) Status {
	t := &trial{Timeline: tl, blind: map[record.Watch]spans{}, lost: map[record.Watch]spans{}, victimOf: map[types.UID]*victim{}}
	for _, watch := range []record.Watch{record.Pods, record.Nodes, record.Slices, record.Jobs, record.Process} {
		t.blind[watch], t.lost[watch] = tl.GapsOf(watch)
	}
	t.behind = tl.DelaysOf(record.Pods)
	if slices.ContainsFunc(tl.Disruptions, func(take timeline.Timed[record.Disruption]) bool { return take.Value.Observed }) {
		t.lateAlike = t.behind
	}
	t.findLosses()
	t.findVictims()
	t.findPreempted()
	t.measureWorkloads()
	t.measureServices()
	t.measureBudgets()
	t.measureProbes()

	status := Status{Result: t.result(), Waiting: t.recovering(), Abort: t.abort()}
	status.Recovering = status.Waiting != ""
	status.Waiting = cmp.Or(status.Waiting, t.settling())
	status.Failed = status.Result.Verdict == result.Fail
	for _, v := range t.victims {
		if v.fellBack && !v.returned.came() {
			status.Returning++
		}
	}
	return status
}

func (t *trial) result() *result.Result {
	h := t.Header
	res := &result.Result{
		APIVersion: result.APIVersion, Kind: "Result",
		RunID: h.RunID, Scenario: h.Scenario, Method: h.Method, Seed: h.Seed, Cluster: h.Cluster,
		StartedAt: h.StartedAt, DurationSeconds: seconds(t.Now), Ended: t.ending(),
		Summary: t.summary(), Misses: t.misses(),
		Nodes:     lists.Map(t.losses, t.nodeResult),
		Pods:      lists.Map(t.victims, t.podResult),
		Workloads: lists.Map(t.workloads, (*workload).result),
		Services:  lists.Map(t.services, (*service).result),
		Budgets:   lists.Map(t.budgets, (*budget).result),
		Probes:    lists.Map(t.probes, (*probe).result),
		Findings:  []result.Finding{},
		Spared:    t.spared(), Caveats: t.caveats(), Blind: t.blindIntervals(),
		Leftovers: t.Leftovers, Command: t.command(), Drill: t.drill(),
	}
	if t.End != nil {
		res.EndedBecause = t.End.Detail
	}
	res.Verdict, res.Reason = t.verdict(res)
	res.Objectives = t.objectiveResults(res)
	return res
}

func (t *trial) ending() result.Ending {
	if t.End == nil {
		return result.EndedCutOff
	}
	return t.End.Reason
}

// namespaces lists those that hold a victim.
func (t *trial) namespaces() []string {
	set := map[string]bool{}
	for _, v := range t.victims {
		set[v.before.Namespace] = true
	}
	return slices.Sorted(maps.Keys(set))
}

// vanishing reports whether a namespace is being deleted, so that nothing in it is wanted.
func (t *trial) vanishing(namespace string) bool {
	if t.liveNamespaces == nil {
		t.liveNamespaces = map[string]bool{}
		for _, ns := range t.Latest.Namespaces {
			t.liveNamespaces[ns.Name] = t.liveNamespaces[ns.Name] || !ns.Deleting
		}
	}
	return len(t.liveNamespaces) > 0 && !t.liveNamespaces[namespace]
}

func (t *trial) blindIntervals() (intervals []result.Interval) {
	byCost := map[record.Missed][]span{record.Late: slices.Clone(t.behind)}
	for _, b := range t.WatchGaps {
		byCost[b.Missed] = append(byCost[b.Missed], b.Span)
	}
	// A watch that was paused sees the first sign of a loss only afterwards, so a loss can begin before time 0.
	from := time.Duration(0)
	for _, v := range t.victims {
		from = min(from, v.disrupted.earliest)
	}
	for missed, reason := range map[record.Missed]string{record.Late: "changes were seen late", record.Lost: "changes were missed"} {
		for _, s := range timeline.Union(byCost[missed]...).Within(span{From: from, To: t.Now}) {
			intervals = append(intervals, interval(s, reason))
		}
	}
	slices.SortFunc(intervals, func(a, b result.Interval) int {
		return cmp.Or(cmp.Compare(a.FromAtSeconds, b.FromAtSeconds), cmp.Compare(a.Reason, b.Reason))
	})
	return intervals
}

func interval(s span, reason string) result.Interval {
	return result.Interval{FromAtSeconds: seconds(s.From), ToAtSeconds: seconds(s.To), Reason: reason}
}

func seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}
