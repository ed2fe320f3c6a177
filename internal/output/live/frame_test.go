package live

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/testutil/reporttest"
)

// midRun is a run that still holds its node.
func midRun() *result.Result {
	res := reporttest.Failing()
	res.Nodes[0].Fate, res.Nodes[0].BackAtSeconds, res.Probes[0].Failing = "held", nil, true
	return res
}

func TestFrames(t *testing.T) {
	for name, res := range map[string]*result.Result{"small": midRun(), "large": reporttest.Large()} {
		lines := frame{res, "1 pod to recover"}.lines(render.Style{Width: 80}, 21, "Press q to abort.")
		reporttest.Golden(t, name+".txt", strings.Join(lines, "\n")+"\n")
	}
}

func TestAFrameFitsAnyTerminalAndKeepsTheWayOut(t *testing.T) {
	for _, res := range []*result.Result{nil, midRun(), reporttest.Large(), reporttest.Hostile(reporttest.Markup)} {
		for _, size := range [][2]int{{80, 21}, {40, 10}, {20, 3}, {200, 60}} {
			lines := frame{res, reporttest.Markup}.lines(render.Style{Width: size[0]}, size[1], "Press q")
			if len(lines) > size[1] || !strings.HasPrefix(lines[len(lines)-1], "Press q") {
				t.Errorf("at %v:\n%s", size, strings.Join(lines, "\n"))
			}
			for _, line := range lines {
				if ansi.StringWidth(line) > size[0] || render.Safe(line) != line {
					t.Errorf("at %v, too wide or not plain text: %q", size, line)
				}
			}
		}
	}
}

func TestAGaugeNeverRoundsAwayAMissingOrALastReplica(t *testing.T) {
	for want, counts := range map[string][2]int{
		"█████████░": {99, 100}, "█░░░░░░░░░": {1, 100}, "░░": {0, 2}, "███": {4, 3}, "": {0, 0},
	} {
		if got := gauge(counts[0], counts[1]); got != want {
			t.Errorf("%v: got %q, want %q", counts, got, want)
		}
	}
}
