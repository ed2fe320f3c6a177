package notify

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spotchaos/spotchaos/internal/testutil/reporttest"
)

func TestAWatchedDrillIsOnlyCountedAsADrill(t *testing.T) {
	exporter, metrics := NewExporter(), httptest.NewRecorder()
	exporter.Add(reporttest.WatchedDrill())
	exporter.ServeHTTP(metrics, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	var raised []string
	for line := range strings.Lines(metrics.Body.String()) {
		if !strings.HasPrefix(line, "#") && !strings.HasSuffix(line, " 0\n") {
			raised = append(raised, line)
		}
	}
	if got := strings.Join(raised, ""); got != "spotchaos_watch_drills_total 1\n" {
		t.Errorf("got:\n%s", got)
	}

	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the drill was announced")
	}))
	defer hook.Close()
	notifier, err := New(t.Context(), Config{Slack: hook.URL, Webhook: hook.URL, Pushgateway: hook.URL})
	if err != nil {
		t.Fatal(err)
	}
	notifier.Ended(reporttest.WatchedDrill())
	notifier.Wait()
}
