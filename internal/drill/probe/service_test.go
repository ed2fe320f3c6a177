package probe

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/spotchaos/spotchaos/internal/drill/load"
)

func TestABrokenTunnelIsNotBlamedOnTheApplication(t *testing.T) {
	status := func(message string) string {
		return `{"kind":"Status","apiVersion":"v1","status":"Failure","code":503,"message":"` + message + `"}`
	}
	for body, wantUnsure := range map[string]bool{
		status("error trying to reach service: No agent available"):                    true,
		status("error trying to reach service: tunnel closed"):                         true,
		status("error trying to reach service: dial tcp: connect: connection refused"): false,
		status("no endpoints available for service web"):                               false,
		`{"message":"rpc error: the application's own backend is down"}`:               false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(server.Close)
		ask := askProxy(server.Client().Transport, load.Request{URL: server.URL})
		if err := ask(t.Context()); err == nil || errors.As(err, &load.Unsure{}) != wantUnsure {
			t.Errorf("%s: got %#v, want a failure with unsure = %t", body, err, wantUnsure)
		}
	}
}
