package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/say"
)

// probeTable has the worst probe first.
func probeTable(res *result.Result) render.Table {
	table := render.Table{Header: []string{
		"Probe", "Failed", "Share", "Causes", "First to last failure", "Longest outage", "Failed before", "p95 latency",
		"p95 before",
	}}
	missed := missedSubjects(res)
	for _, p := range worstFirst(res.Probes, probeHarm) {
		table.AddToned(probeTone(missed, p), probeName(p),
			FailedRequests(p), failedShare(p), cmp.Or(causes(p), render.NotMeasured), render.Time(ErrorSpan(p)),
			render.Time(LongestOutage(p)), fmt.Sprintf("%d of %d", p.BaselineFailed, p.BaselineSent),
			render.Time(p.LatencyDuring.P95, nil), render.Time(p.LatencyBefore.P95, nil))
	}
	return table
}

func probeHarm(p result.Probe) []float64 {
	failed, _ := p.Lost()
	return []float64{float64(failed), float64(p.Failed)}
}

func probeTone(missed map[string]bool, p result.Probe) render.Tone {
	return harmTone(missed[p.URL], slices.Max(probeHarm(p)) > 0)
}

// probeSummary is one line about a probe, such as "64 of 240 would fail (27%) over 10s: 62 bad status, 2 refused".
func probeSummary(p result.Probe) string {
	failed, sent := p.Lost()
	text := fmt.Sprintf("%d of %d failed", failed, sent)
	if p.PredictedFailed != nil {
		text = fmt.Sprintf("%d of %d would fail", failed, sent)
	}
	if failed > 0 {
		text += say.InBrackets(failedShare(p))
	}
	if failed > 1 && p.ErrorSpanSeconds != nil {
		text += " over " + render.Time(ErrorSpan(p))
	}
	var real, latency string
	switch {
	case p.Failed > 0 && p.PredictedFailed != nil:
		real = fmt.Sprintf("%d failed in the drill", p.Failed)
	case p.Failed > 0:
		real = "longest outage " + render.Time(LongestOutage(p))
	}
	if p.LatencyDuring.P95 != nil && p.LatencyBefore.P95 != nil {
		latency = fmt.Sprintf("p95 %s, before %s", render.Time(p.LatencyDuring.P95, nil),
			render.Time(p.LatencyBefore.P95, nil))
	}
	return joined("; ", joined(": ", text, causes(p)), real, latency)
}

func causes(p result.Probe) string {
	counted := func(n int, cause string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprint(n, " ", cause)
	}
	f := p.Failures
	return joined(", ", counted(f.Status, "bad status"), counted(f.Refused, "refused"), counted(f.Reset, "reset"),
		counted(f.Timeout, "timed out"))
}

// FailingProbes has a line for each probe that lost a request, the worst first.
func FailingProbes(res *result.Result) (lines []string) {
	for _, p := range worstFirst(res.Probes, probeHarm) {
		if slices.Max(probeHarm(p)) > 0 {
			lines = append(lines, probeName(p)+": "+probeSummary(p))
		}
	}
	return lines
}

// failedShare never rounds some requests to none, or to all.
func failedShare(p result.Probe) string {
	failed, sent := p.Lost()
	if sent == 0 {
		return render.NotMeasured
	}
	switch percent := 100 * float64(failed) / float64(sent); {
	case percent > 0 && percent < 1:
		return "under 1%"
	case percent > 99 && percent < 100:
		return "over 99%"
	default:
		return fmt.Sprintf("%.0f%%", percent)
	}
}

// FailedRequests gives the numbers that the verdict uses, and says if they are a prediction.
func FailedRequests(p result.Probe) string {
	failed, sent := p.Lost()
	if p.PredictedFailed != nil {
		return fmt.Sprintf("%d of %d (predicted)", failed, sent)
	}
	return fmt.Sprintf("%d of %d", failed, sent)
}

func probeName(p result.Probe) string {
	if p.ViaAPIServer {
		return p.URL + " (via the API server)"
	}
	return p.URL
}

// LongestOutage is a lower bound if the run ended in an outage. Under a prediction it is still that of the drill.
func LongestOutage(p result.Probe) (*float64, *result.Note) {
	return whileFailing(p, p.LongestOutageSeconds)
}

// ErrorSpan runs from a probe's first failed request to its last. It too can be a lower bound.
func ErrorSpan(p result.Probe) (*float64, *result.Note) { return whileFailing(p, p.ErrorSpanSeconds) }

func whileFailing(p result.Probe, seconds *float64) (*float64, *result.Note) {
	if p.Failing && result.LowerBound(seconds, nil) > 0 {
		return nil, &result.Note{AtLeastSeconds: seconds}
	}
	return seconds, nil
}

func requestTile(res *result.Result) Tile {
	total := result.Probe{}
	missed, anyMissed, anyPredicted := missedSubjects(res), false, false
	for _, p := range res.Probes {
		failed, sent := p.Lost()
		total.Sent, total.Failed = total.Sent+sent, total.Failed+failed
		anyMissed, anyPredicted = anyMissed || missed[p.URL], anyPredicted || p.PredictedFailed != nil
	}
	if total.Sent == 0 {
		return Tile{Tone: render.Faint, Label: "Failed requests", Value: "not tested"}
	}
	tile := Tile{Tone: harmTone(anyMissed, total.Failed > 0), Label: "Failed requests", Value: FailedRequests(total)}
	if anyPredicted {
		tile.Label = "Requests that would fail"
	}
	if total.Failed > 0 {
		tile.Note = failedShare(total)
	}
	if only := res.Probes[0]; len(res.Probes) == 1 && total.Failed > 1 && only.ErrorSpanSeconds != nil {
		tile.Note += ", over " + render.Time(ErrorSpan(only)) + say.InBrackets(only.MainFailure)
	}
	return tile
}

// requestLane charts a probe. The height of a bar is the share of its requests that failed.
func requestLane(missed map[string]bool, p result.Probe) lane {
	failed, _ := p.Lost()
	verb := "failed"
	if p.PredictedFailed != nil {
		verb = "would fail"
	}
	l := lane{
		Name: render.Safe(probeName(p)), Tone: probeTone(missed, p), Figure: fmt.Sprint(failed, " ", verb),
		Detail: probeSummary(p),
	}
	if len(p.Series) == 0 { // An older version stored the result.
		l.Bars = intervalBars("failed", p.Outages)
	}
	var good, bad []bar
	for _, c := range lists.Where(p.Series, func(c result.RequestCount) bool { return c.Sent > 0 }) {
		good = append(good, newBar("requests", c.FromAtSeconds, c.ToAtSeconds, ""))
		if c.Failed > 0 {
			b := newBar("lost", c.FromAtSeconds, c.ToAtSeconds, fmt.Sprintf("%g of %d %s", c.Failed, c.Sent, verb))
			const leastVisible = 0.1
			b.Fill = max(math.Ceil(100*c.Failed/float64(c.Sent))/100, leastVisible)
			bad = append(bad, b)
		}
	}
	l.Bars = slices.Concat(l.Bars, merged(good), bad)
	return l
}
