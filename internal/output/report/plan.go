package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/say"
)

// planRows is as many rows as a table of a plan shows; -o json has them all.
const planRows = 15

// WritePlan prints what a run is about to do.
func WritePlan(w io.Writer, plan *result.Plan, style render.Style) error {
	title := "PLAN"
	if plan.DryRun {
		title = "DRY RUN: this is only a plan. Nothing was changed, and nothing was tested."
	}
	lines := []string{style.Paint(render.Warn, title), ""}
	field := func(tone render.Tone, label, text string) {
		lines = append(lines, style.Wrap(tone, fmt.Sprintf("%-9s", label), text)...)
	}
	table := func(t render.Table) {
		lines = append(append(lines, ""), t.Top(planRows).Lines(style)...)
		if more := len(t.Rows) - planRows; more > 0 {
			lines = append(lines, fmt.Sprintf("and %d more; --dry-run -o json lists them all", more))
		}
	}
	field(render.Plain, "Context", plan.Cluster.Context)
	field(render.Plain, "Server", plan.Cluster.Server)
	if plan.As != "" {
		field(render.Plain, "As", plan.As)
	}
	field(render.Plain, "Method", plan.Method+": "+plan.Action)
	if len(plan.Limits) > 0 {
		field(render.Plain, "Only", strings.Join(plan.Limits, " and "))
	}
	if len(plan.Probes) > 0 {
		field(render.Plain, "Probes", say.Some(plan.Probes, planRows))
	}
	for _, step := range plan.Later {
		field(render.Plain, "Then", step)
	}
	if len(plan.Variables) > 0 {
		field(render.Warn, "Env", "these variables are in effect: "+strings.Join(plan.Variables, ", "))
	}
	field(render.Plain, "Seed", strconv.FormatInt(plan.Seed, 10))
	table(plannedNodes(plan))
	for _, node := range plan.Nodes {
		if node.Command != "" {
			lines = append(append(lines, "", "For "+render.Safe(node.Name)+" this runs, and cannot be undone:"),
				"  "+render.Safe(node.Command))
		}
	}
	for _, manifest := range distinctHelpers(plan.HelperPods) {
		lines = append(lines, "", "This helper pod is created, and deleted when the run ends:")
		for _, line := range render.SafeLines(strings.TrimSpace(manifest)) {
			lines = append(lines, "  "+line)
		}
	}
	table(plannedPods("victim", plan.Victims))
	if len(plan.Spared) > 0 {
		table(plannedPods("outside the scope (a real preemption would stop it)", plan.Spared))
	}
	if len(plan.Skipped)+len(plan.Findings)+len(plan.Caveats) > 0 {
		lines = append(lines, "")
	}
	for _, node := range lists.First(plan.Skipped, planRows) {
		field(render.Plain, "Skipped", node.Name+": "+node.Reason)
	}
	for _, finding := range lists.First(plan.Findings, planRows) {
		field(render.Warn, "Expect", fmt.Sprintf("%s [%s]", finding.Message, finding.Rule))
	}
	if more := max(len(plan.Skipped)-planRows, 0) + max(len(plan.Findings)-planRows, 0); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; --dry-run -o json lists them all", more))
	}
	for _, caveat := range plan.Caveats {
		field(render.Plain, "Note", caveat)
	}
	return render.WriteLines(w, append(lines, ""))
}

func plannedNodes(plan *result.Plan) render.Table {
	t := render.Table{Header: []string{"node", "platform", "pool", "zone", "victims"}}
	victims := map[string]int{}
	for _, pod := range plan.Victims {
		victims[pod.Node]++
	}
	for _, node := range plan.Nodes {
		t.Add(node.Name, cmp.Or(node.Platform, "-"), cmp.Or(node.Pool, "-"), cmp.Or(node.Zone, "-"),
			strconv.Itoa(victims[node.Name]))
	}
	return t
}

func plannedPods(heading string, pods []result.PlannedPod) render.Table {
	t := render.Table{Header: []string{heading, "pods"}}
	names := map[string][]string{}
	for _, pod := range pods {
		workload := say.Subject(pod.Namespace, pod.Workload)
		names[workload] = append(names[workload], pod.Name)
	}
	for _, workload := range slices.Sorted(maps.Keys(names)) {
		t.Add(workload, say.Some(names[workload], 2))
	}
	return t
}

// distinctHelpers keeps the first and the last manifest. Those in between differ from the first only in their node.
func distinctHelpers(manifests []string) []string {
	if len(manifests) <= 2 {
		return manifests
	}
	return []string{manifests[0], manifests[len(manifests)-1]}
}
