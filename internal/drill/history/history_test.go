package history_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/drill/history"
)

// version1 must open in every later release.
var version1 = map[string]string{
	"history.json": `{"version":1,"runs":[{"runId":"20270105-101500-k3jd7a","startedAt":"2027-01-05T10:15:00Z",
"durationSeconds":12.5,"scenario":"drain","method":"drain","verdict":"pass","ended":"settled","reason":"every objective held","nodes":["spot-1"],
"workloads":[{"namespace":"shop","workload":"Deployment/web","recoverySeconds":4.2,"gapSeconds":0}]}]}`,
}

func run(id string, workloads int) *result.Result {
	res := &result.Result{RunID: id, Method: "drain", Ended: result.EndedTimeout}
	for i := range workloads {
		res.Workloads = append(res.Workloads,
			result.Workload{Namespace: "shop", Kind: "Deployment", Name: "web" + strings.Repeat("x", i%200)})
	}
	return res
}

func TestARunJoinsVersion1AndItsTrend(t *testing.T) {
	data := version1
	for range 2 { // as a run writes at its start and at its end
		var err error
		if data, err = history.Add(data, run("next", 1)); err != nil {
			t.Fatal(err)
		}
	}
	h, err := history.Parse(data)
	if err != nil || len(h.Runs) != 2 || !h.Runs[0].StartedAt.Equal(time.Date(2027, 1, 5, 10, 15, 0, 0, time.UTC)) {
		t.Fatalf("%+v, %v", h, err)
	}
	if trend := h.Listing("").Trends[0].RecoverySeconds; len(trend) != 2 || *trend[0] != 4.2 || trend[1] != nil {
		t.Errorf("the trend is %v, want 4.2 and then no recovery", trend)
	}
}

func TestTheHistoryIsBounded(t *testing.T) {
	for _, c := range []struct{ runs, workloads int }{{105, 1}, {16, 3000}} {
		var data map[string]string
		for i := range c.runs {
			data, _ = history.Add(data, run(fmt.Sprint(i), c.workloads))
		}
		h, err := history.Parse(data)
		if size := len(data["history.json"]); err != nil || len(h.Runs) >= c.runs || size > 512<<10 ||
			h.Runs[len(h.Runs)-1].RunID != fmt.Sprint(c.runs-1) {
			t.Errorf("%+v: %d runs in %d bytes, %v", c, len(h.Runs), size, err)
		}
	}
}

func TestAHistoryThatCannotBeReadIsNotOverwritten(t *testing.T) {
	for stored, want := range map[string]string{
		`{"version":2,"runs":{}}`: "newer spotchaos", `{"version":1,"ru`: "damaged",
	} {
		if _, err := history.Add(map[string]string{"history.json": stored}, run("next", 1)); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stored, err, want)
		}
	}
}
