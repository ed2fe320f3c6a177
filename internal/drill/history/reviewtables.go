package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/output/report"
	"github.com/spotchaos/spotchaos/internal/say"
)

func (r review) sections() []report.Section {
	watched := lists.Where(r.Months, func(m Month) bool { return len(m.Groups) > 0 })
	const perMachine = "The rate is preemptions for each machine in a month."
	return []report.Section{
		{Title: "Real preemptions by month", Bars: lists.Map(watched, func(m Month) report.Bar {
			return countBar(monthName(m), Sum(m))
		}), Help: perMachine},
		{Title: "Downtime by month", Bars: lists.Map(watched, func(m Month) report.Bar {
			return report.Bar{Label: monthName(m), Value: m.DowntimeSeconds, Text: say.Rounded(m.DowntimeSeconds),
				Tone: render.Warn}
		})},
		{Title: "By machine type", Bars: r.barsBy(func(g NodeGroup) string {
			return cmp.Or(g.MachineType, "(not labelled)")
		}), Help: perMachine},
		{Title: "By pool", Bars: r.barsBy(func(g NodeGroup) string { return g.Pool }),
			Help: "A pool is a group of machines that are managed together."},
		{Title: "Each month", Table: monthTable(r.Months)},
		{Title: "Each application: its drill beside its real preemptions", Table: r.workloadTable(),
			Help: "If the two differ much, the drill does not show what really happens."},
	}
}

func monthName(m Month) string {
	start, _ := time.Parse(monthLayout, m.Month) // It was written in this layout.
	return start.Format("Jan 2006")
}

func countBar(label string, c Counts) report.Bar {
	bar := report.Bar{Label: label, Value: float64(c.Preemptions), Text: strconv.Itoa(c.Preemptions)}
	if c.NodeHours >= LeastNodeHours {
		bar.Text += fmt.Sprintf(" (rate %s)", say.Number(float64(c.Preemptions)/c.NodeHours*HoursPerMonth))
	}
	return bar
}

func (r review) barsBy(nameOf func(NodeGroup) string) []report.Bar {
	sums := map[string]*Counts{}
	for _, month := range r.Months {
		for _, group := range month.Groups {
			name := nameOf(group.NodeGroup)
			sums[name] = cmp.Or(sums[name], &Counts{})
			sums[name].add(group.Counts)
		}
	}
	bars := lists.Map(slices.Sorted(maps.Keys(sums)), func(name string) report.Bar { return countBar(name, *sums[name]) })
	slices.SortStableFunc(bars, func(a, b report.Bar) int { return cmp.Compare(b.Value, a.Value) })
	return bars
}

func monthTable(months []Month) render.Table {
	table := render.Table{Header: []string{"Month", "Preemptions", "Node-hours", "Downtime", "Failed requests", "Drills",
		"Found", "Solved"}}
	for _, m := range months {
		sum := Sum(m)
		table.Add(monthName(m), ifWatched(sum, strconv.Itoa(sum.Preemptions)), say.Number(sum.NodeHours),
			ifWatched(sum, say.Rounded(m.DowntimeSeconds)),
			m.requests(), strconv.Itoa(m.Drills), strconv.Itoa(m.FindingsOpened), strconv.Itoa(m.FindingsClosed))
	}
	return table
}

func (r review) workloadTable() render.Table {
	table := render.Table{Header: []string{"Application", "Last drill", "Downtime in it", "Real preemptions",
		"Downtime in each", "Failed requests", "Open problems"}}
	for _, w := range r.Workloads {
		drill, inDrill, each, requests, tone := "never", render.NotMeasured, render.NotMeasured, render.NotMeasured,
			render.Plain
		if w.Drill != nil {
			drill, inDrill = w.Drill.At.UTC().Format(time.DateOnly)+say.InBrackets(w.Drill.Method),
				say.Rounded(w.Drill.DowntimeSeconds)
		}
		if w.Preemptions > 0 {
			each, requests = say.Rounded(w.DowntimeSeconds/float64(w.Preemptions)), w.requests()
		}
		if len(w.Findings) > 0 {
			tone = render.Warn
		}
		table.AddToned(tone, w.Key(), drill, inDrill, strconv.Itoa(w.Preemptions), each, requests,
			strings.Join(lists.Map(w.Findings, func(f OpenFinding) string { return f.Rule }), ", "))
	}
	return table
}
