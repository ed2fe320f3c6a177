package report

import (
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
)

var objectiveTones = map[result.ObjectiveStatus]Tone{
	result.Held: Good, result.Missed: Bad, result.Unproven: Warn, result.Waived: Warn, result.NotTested: Faint,
}

// objectiveList gives each objective's status and limit, with the missed ones first and the untested ones last.
func objectiveList(res *result.Result) []Alert {
	list := lists.Map(res.Objectives, func(o result.ObjectiveResult) Alert {
		return Alert{objectiveTones[o.Status], strings.ReplaceAll(string(o.Status), "-", " "), o.Limit}
	})
	order := []Tone{Bad, Warn, Good, Faint}
	slices.SortStableFunc(list, func(a, b Alert) int { return slices.Index(order, a.Tone) - slices.Index(order, b.Tone) })
	return list
}

func objectiveLines(res *result.Result) []string {
	return lists.Map(objectiveList(res), func(a Alert) string { return a.Label + ": " + a.Text })
}

// ObjectiveSummary names the objectives that held, and those that were not tested. Alerts has the others.
func ObjectiveSummary(res *result.Result) string {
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
