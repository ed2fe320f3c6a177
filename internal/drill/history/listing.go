package history

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/say"
)

// Listing is the answer of `spotchaos history`.
type Listing struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Runs       []Run   `json:"runs"`
	Trends     []Trend `json:"trends"`
	// Losses holds the latest real ones that a watch saw.
	Losses    []Run            `json:"losses"`
	Months    []Month          `json:"months"`
	Workloads []WorkloadTotals `json:"workloads"`
}

// Trend is one workload's measurements through the runs that tested it with one method, oldest first.
type Trend struct {
	Namespace       string     `json:"namespace"`
	Workload        string     `json:"workload"`
	Method          string     `json:"method"`
	RecoverySeconds []*float64 `json:"recoverySeconds"`
	GapSeconds      []*float64 `json:"gapSeconds"`
}

// Running stands in a listing for the ending of a drill that has not ended. It is never stored.
const Running result.Ending = "running"

// Listing needs the lock's holder, because the stored entry of a running drill looks like that of a killed one. The
// trends keep methods apart, since their times cannot be compared, and leave out runs that were cut short.
func (h History) Listing(lockHolder string) Listing {
	runs, trends := slices.Clone(h.Runs), []Trend{}
	for i, run := range runs {
		if run.Ended == result.EndedCutOff && strings.Contains(lockHolder, run.RunID) {
			runs[i].Ended, runs[i].Reason = Running, "the drill is still running"
		}
	}
	position := map[[2]string]int{}
	for _, run := range h.Runs {
		if !wasCompleted(run.Ended) {
			continue
		}
		for _, w := range run.Workloads {
			key := [2]string{w.Key(), run.Method}
			if _, known := position[key]; !known {
				position[key] = len(trends)
				trends = append(trends, Trend{Namespace: w.Namespace, Workload: w.Workload, Method: run.Method})
			}
			trend := &trends[position[key]]
			trend.RecoverySeconds, trend.GapSeconds = append(trend.RecoverySeconds,
				w.RecoverySeconds), append(trend.GapSeconds, w.GapSeconds)
		}
	}
	slices.SortFunc(trends, func(a, b Trend) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload),
			cmp.Compare(a.Method, b.Method))
	})
	totals := h.WithEarlierDrills()
	return Listing{result.APIVersion, "History", runs, trends, totals.Losses, totals.Months, totals.Workloads}
}

// WithEarlierDrills adds to the totals the drills of the first release, which kept none.
func (h History) WithEarlierDrills() Totals {
	t := h.Totals
	t.Months, t.Workloads = slices.Clone(t.Months), slices.Clone(t.Workloads)
	for _, run := range lists.Where(h.Runs, func(r Run) bool {
		return wasCompleted(r.Ended) && !slices.Contains(h.Totals.Drills, r.RunID)
	}) {
		t.month(run.StartedAt).Drills++
		for _, w := range run.Workloads {
			i := slices.IndexFunc(t.Workloads, func(known WorkloadTotals) bool { return known.Key() == w.Key() })
			if i < 0 {
				i, t.Workloads = len(t.Workloads), append(t.Workloads, WorkloadTotals{Namespace: w.Namespace, Workload: w.Workload})
			}
			if known := &t.Workloads[i]; known.Drill == nil || known.Drill.At.Before(run.StartedAt) {
				gap := ptr.Deref(w.GapSeconds, 0)
				known.Drill = &DrillOutcome{At: run.StartedAt, Method: run.Method, Harm: Harm{DowntimeSeconds: gap}}
				if gap > 0 {
					known.Drill.Sample = &Sample{MissingSeconds: gap}
				}
				if known.SeenAt.Before(run.StartedAt) {
					known.SeenAt = run.StartedAt
				}
			}
		}
	}
	return t
}

// WriteText prints the runs, and each workload's latest measurements.
func (l Listing) WriteText(w io.Writer, style render.Style) error {
	if len(l.Runs) == 0 {
		return render.WriteLines(w, append([]string{"No drill has been run here yet."}, l.lossLines(style)...))
	}
	runs := render.Table{Header: []string{"run", "scenario", "method", "verdict", "failed requests", "nodes"}}
	for _, run := range l.Runs {
		verdict := string(run.Verdict)
		switch {
		case run.Ended == Running:
			verdict = string(Running)
		case run.Ended != result.EndedSettled:
			verdict += " (" + string(run.Ended) + ")"
		}
		runs.Add(run.RunID, run.Scenario, run.Method, verdict, failedRequests(run), say.Some(run.Nodes, 2))
	}
	trends := render.Table{Header: []string{"workload", "method", "recovery, latest last", "gap"}}
	for _, trend := range l.Trends {
		trends.Add(say.Subject(trend.Namespace, trend.Workload), trend.Method, latest(trend.RecoverySeconds),
			latest(trend.GapSeconds))
	}
	lines := append(runs.Lines(style), l.inconclusiveReasons(style)...)
	if len(l.Trends) > 0 {
		lines = slices.Concat(lines, []string{""}, trends.Lines(style))
	}
	return render.WriteLines(w, append(lines, l.lossLines(style)...))
}

func (l Listing) lossLines(style render.Style) (lines []string) {
	const shown = 10
	losses := render.Table{Header: []string{"real loss", "cause", "verdict", "failed requests", "nodes"}}
	for _, loss := range lists.Last(l.Losses, shown) {
		losses.Add(loss.RunID, loss.Cause, string(loss.Verdict), failedRequests(loss), say.Some(loss.Nodes, 2))
	}
	for _, table := range []render.Table{losses, monthTable(lists.Where(l.Months, func(m Month) bool {
		return len(m.Groups) > 0
	}))} {
		if len(table.Rows) > 0 {
			lines = slices.Concat(lines, []string{""}, table.Lines(style))
		}
	}
	return lines
}

func failedRequests(run Run) string {
	if len(run.Probes) == 0 {
		return render.NotMeasured
	}
	failed, sent, mark := 0, 0, ""
	for _, p := range run.Probes {
		if failed, sent = failed+p.lost(), sent+p.Sent; p.PredictedFailed != nil {
			mark = " (predicted)"
		}
	}
	return fmt.Sprintf("%d of %d%s", failed, sent, mark)
}

// inconclusiveReasons explains the latest few inconclusive runs. The JSON has the reason of every run.
func (l Listing) inconclusiveReasons(style render.Style) (lines []string) {
	const shown = 3
	runs := lists.Where(l.Runs, func(r Run) bool { return r.Verdict == result.Inconclusive && r.Ended != Running })
	for _, run := range lists.Last(runs, shown) {
		reason := run.Reason
		if run.Ended == result.EndedCutOff {
			reason = "it stopped before its end. Run `spotchaos cleanup` to undo anything that it left."
		}
		lines = append(append(lines, ""), style.Wrap(render.Plain, "", run.RunID+" was inconclusive: "+reason)...)
	}
	return lines
}

func latest(times []*float64) string {
	const shown = 4
	var texts []string
	for _, seconds := range lists.Last(times, shown) {
		texts = append(texts, render.Time(seconds, nil))
	}
	return strings.Join(texts, " ")
}
