package report

import (
	"regexp"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/say"
)

// The marks on a figure that was not simply measured.
const (
	markApproximate = "~"
	markAtLeast     = "≥"
	markAtMost      = "≤"
	markModelled    = "*"
	notMeasured     = "-"
)

var figurePattern = regexp.MustCompile(`[≥≤]\d|~?\d[\d.hm]*s\*?`)

// Figure prints a figure with the marks that its note calls for. One that has
// no value shows its lower bound, or a dash.
func Figure(seconds *float64, note *result.Note) string {
	if note == nil {
		note = &result.Note{}
	}
	var text string
	switch {
	case seconds == nil && note.AtLeastSeconds == nil:
		return notMeasured
	case seconds == nil:
		text = markAtLeast + say.Seconds(*note.AtLeastSeconds)
	case note.Approximate && isVague(*seconds, note):
		text = markAtMost + say.Seconds(*note.AtMostSeconds)
	case note.Approximate:
		text = markApproximate + say.Seconds(*seconds)
	case note.AtLeastSeconds != nil:
		text = markAtLeast + say.Seconds(*seconds)
	default:
		text = say.Seconds(*seconds)
	}
	if note.Modelled {
		text += markModelled
	}
	return text
}

// isVague is true if the best estimate would mislead, as 0 s does after a watch was blind for 9 s.
func isVague(seconds float64, note *result.Note) bool {
	return note.AtMostSeconds != nil && *note.AtMostSeconds > 2*seconds+1
}

// Least is the time that a figure is known to have reached: its value, else its
// lower bound, else 0.
func Least(seconds *float64, note *result.Note) float64 {
	switch {
	case seconds != nil:
		return *seconds
	case note != nil && note.AtLeastSeconds != nil:
		return *note.AtLeastSeconds
	}
	return 0
}

// Legend explains the marks that the tables use, and is empty if they use none.
func Legend(tables ...Table) string {
	var figures strings.Builder
	for _, table := range tables {
		for _, row := range table.Rows {
			for _, cell := range row.Cells {
				if strings.ContainsAny(cell, markApproximate+markAtLeast+markAtMost+markModelled) {
					figures.WriteString(strings.Join(figurePattern.FindAllString(cell, -1), ""))
				}
			}
		}
	}
	var parts []string
	for _, mark := range [][2]string{{markApproximate, "approximate"}, {markAtLeast, "lower bound"}, {markAtMost, "upper bound"}, {markModelled, "modelled"}} {
		if strings.Contains(figures.String(), mark[0]) {
			parts = append(parts, mark[0]+" "+mark[1])
		}
	}
	return strings.Join(parts, ", ")
}

// WorkloadName is a workload's Subject.
func WorkloadName(w result.Workload) string { return say.Subject(w.Namespace, w.Kind+"/"+w.Name) }

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

func sentence(text string) string {
	if text == "" || strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}

// labelled is empty if the value is.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}
