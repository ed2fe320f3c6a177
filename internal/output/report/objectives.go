package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/say"
)

var objectiveTones = map[result.ObjectiveStatus]render.Tone{
	result.Held: render.Good, result.Missed: render.Bad, result.Unproven: render.Warn, result.Waived: render.Warn,
	result.NotTested: render.Faint,
}

// objectiveList gives each objective's status and limit, with the missed ones first and the untested ones last.
func objectiveList(res *result.Result) []Alert {
	list := lists.Map(res.Objectives, func(o result.ObjectiveResult) Alert {
		return Alert{objectiveTones[o.Status], strings.ReplaceAll(string(o.Status), "-", " "), o.Limit}
	})
	order := []render.Tone{render.Bad, render.Warn, render.Good, render.Faint}
	slices.SortStableFunc(list, func(a, b Alert) int { return slices.Index(order, a.Tone) - slices.Index(order, b.Tone) })
	return list
}

func objectiveLines(res *result.Result) []string {
	return lists.Map(objectiveList(res), func(a Alert) string { return a.Label + ": " + a.Text })
}

// Scope says what a verdict covers: the objectives, the requests and the workloads.
func Scope(res *result.Result) string {
	const named = 3
	return joined(" ", objectiveSummary(res), coverage(res), untested(res, named), unprobed(res))
}

func coverage(res *result.Result) string {
	if res.Coverage == nil || len(res.Nodes) == 0 {
		return ""
	}
	return fmt.Sprintf("Tested %d of %s.", res.Coverage.Tested, say.Count(res.Coverage.Total, "workload"))
}

func untested(res *result.Result, few int) string {
	if res.Coverage == nil || len(res.Coverage.Untested) == 0 || len(res.Nodes) == 0 {
		return ""
	}
	names := lists.Map(res.Coverage.Untested, func(w result.WorkloadRef) string {
		return say.Subject(w.Namespace, w.Workload)
	})
	return "Not disrupted: " + say.Some(names, few) + "."
}

// objectiveSummary names the objectives that held, and those that were not tested. Alerts has the others.
func objectiveSummary(res *result.Result) string {
	names := func(status result.ObjectiveStatus) string {
		var names []string
		for _, o := range res.Objectives {
			if o.Status == status {
				names = append(names, string(o.Objective))
			}
		}
		return sentence(strings.Join(names, ", "))
	}
	if names(result.Held) == "" {
		return ""
	}
	return joined(" ", labelled("Objectives held:", names(result.Held)), labelled("Not tested:", names(result.NotTested)))
}
