// Package judge turns a timeline into a result. It is a pure function of the
// timeline, so the live view, the early finish, an abort and `report` all agree.
package judge

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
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
	// Abort names the abort limit that was exceeded, if any.
	Abort string
	// Failed is set once an objective is certain to be missed.
	Failed bool
}

// Judge measures and judges a run, finished or not.
//
// Each pass is a function of the recording and of the results above it, and changes none of them. What a pass learns
// about a victim goes into a type of its own, so that no earlier pass can read it.
func Judge(tl *timeline.Timeline) Status {
	rec := newRecording(tl)

	losses := findLosses(rec)
	onLostNodes := findVictims(rec, losses)
	disrupted := addPreempted(rec, losses, onLostNodes)
	owners, paired := pairWithReplacements(rec, losses, disrupted)
	workloads, victims := measureWorkloads(rec, owners, paired)
	services, deadEndpoints := measureServices(rec, victims)
	earlyStops := findEarlyStops(rec, services)
	pdbs, pdbNames := measurePDBs(rec, victims)
	emulated := findEmulation(losses, disrupted)
	ofOneTier := measureProbes(rec, losses, disrupted, emulated, services)
	probes := predictAcrossTiers(rec, emulated, services, ofOneTier)
	traffic := measureTraffic(rec, disrupted, emulated, services)
	streams := measureStreams(rec, probes, services, victims.all)

	run := &measuredRun{
		recording: rec, losses: losses, emulated: emulated,
		victims: victims.all, deadEndpoints: deadEndpoints, earlyStops: earlyStops, pdbNames: pdbNames,
		workloads: workloads, services: services, pdbs: pdbs, probes: probes, traffic: traffic, streams: streams,
	}
	misses := findMisses(run)
	verdict := decide(run, misses)
	return statusOf(run, resultOf(run, misses, verdict))
}

// measuredRun holds the results of all measuring passes, for the objectives and the verdict. Nothing changes it.
type measuredRun struct {
	*recording
	losses   nodeLosses
	emulated emulation

	victims []*measuredVictim
	// These are by the UID of a victim.
	deadEndpoints map[types.UID][]measurement
	earlyStops    map[types.UID]*earlyStop
	pdbNames      map[types.UID][]string

	workloads []*workload
	services  []*service
	pdbs      []*pdb
	probes    []*probe
	traffic   []*traffic
	// streams has the probes that hold streams.
	streams map[*probe]*heldStreams
}

func statusOf(run *measuredRun, res *result.Result) Status {
	recovering := run.recovering()
	return Status{
		Result:     res,
		Waiting:    cmp.Or(recovering, run.settling()),
		Recovering: recovering != "",
		Returning:  countFunc(run.victims, func(v *measuredVictim) bool { return v.fellBack && !v.returned.happened() }),
		Abort:      run.abort(),
		Failed:     res.Verdict == result.Fail,
	}
}

func resultOf(run *measuredRun, misses []result.Miss, verdict decision) *result.Result {
	h := run.Header
	res := &result.Result{
		APIVersion: result.APIVersion, Kind: "Result",
		Verdict: verdict.Verdict, Reason: verdict.reason, Drill: verdict.drill, SeenInPart: verdict.seenInPart,
		RunID: h.RunID, Scenario: h.Scenario, Seed: h.Seed, Cluster: h.Cluster,
		StartedAt: h.StartedAt, DurationSeconds: seconds(run.Now), Ended: run.ending(),
		Objectives: run.objectiveResults(verdict.Verdict, misses),
		Summary:    run.summary(), Misses: misses,
		Nodes:     lists.Map(run.losses, run.nodeResult),
		Pods:      lists.Map(run.victims, run.podResult),
		Workloads: lists.Map(run.workloads, (*workload).result),
		Services:  lists.Map(run.services, (*service).result),
		Budgets:   lists.Map(run.pdbs, (*pdb).result),
		Probes:    lists.Map(run.probes, run.probeResult),
		Findings:  []result.Finding{},
		Spared:    run.spared(), Caveats: run.caveats(), Blind: run.watchGapIntervals(),
		Leftovers: run.Leftovers, Command: run.command(), Coverage: run.coverage(), Unprobed: run.unprobed(),
		RequestsTested: slices.ContainsFunc(run.probes, func(p *probe) bool { return p.during.sent > p.during.unsure }),
	}
	res.Traffic = run.trafficResults()
	res.RequestsTested = res.RequestsTested || slices.ContainsFunc(run.traffic, (*traffic).provesRequests)
	res.Routes = run.routes()
	res.Method, res.MethodReason = run.methodThatRan()
	if run.End != nil {
		res.EndedBecause = run.End.Detail
	}
	if res.SeenInPart != "" {
		res.Caveats = append(res.Caveats, "The loss may have cost more than is shown, because "+res.SeenInPart+".")
	}
	return res
}

func (run *measuredRun) watchGapIntervals() (intervals []result.Interval) {
	byCost := map[record.Missed][]span{record.Late: slices.Clone(run.podWatchDelays)}
	for _, burst := range run.Bursts() {
		byCost[record.Late] = append(byCost[record.Late], burst.Span)
	}
	for _, b := range run.WatchGaps {
		byCost[b.Missed] = append(byCost[b.Missed], b.Span)
	}
	// A watch that was paused sees the first sign of a loss only afterwards, so a loss can begin before time 0.
	from := time.Duration(0)
	for _, v := range run.victims {
		from = min(from, v.disrupted.earliest)
	}
	for missed, reason := range map[record.Missed]string{
		record.Late: "changes were seen late", record.Lost: "changes were missed",
	} {
		for _, s := range timeline.Union(byCost[missed]...).Within(span{From: from, To: run.Now}) {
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
