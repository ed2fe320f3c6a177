package probe

import (
	"testing"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/load"
)

func TestOnlyAFailureOrAClosedPortEndsTheWatchOfReadiness(t *testing.T) {
	unready := load.Failure{Cause: record.BadStatus, Text: "status 503"}
	for name, c := range map[string]struct {
		answers []error
		failed  bool
	}{
		"a failure":             {[]error{nil, unready}, true},
		"a lost answer":         {[]error{errReset, nil, unready}, true},
		"a broken port-forward": {[]error{errNoTunnel, unready}, true},
		"a closed port":         {[]error{nil, errRefused, unready}, false},
	} {
		failed := false
		s := &Set{sink: func(_ time.Time, e record.Entry) { failed = e.ReadinessFailed == "web" }}
		pod := &snapshot.Pod{Meta: snapshot.Meta{UID: "web"}}
		s.awaitReadinessFailure(t.Context(), pod, time.Millisecond, func() (answer error) {
			answer, c.answers = c.answers[0], c.answers[1:]
			return answer
		})
		if failed != c.failed {
			t.Errorf("after %s, a failure was recorded: %v", name, failed)
		}
	}
}
