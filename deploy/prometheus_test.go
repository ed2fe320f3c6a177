//go:build integration

package deploy

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

// tool runs a program to its end, and returns what it printed.
func tool(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testcluster.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// serve starts one of Prometheus's servers on loopback, and returns its host and port once it is ready.
func serve(t *testing.T, program string, args ...string) string {
	t.Helper()
	address := freeAddress(t)
	cmd := exec.CommandContext(t.Context(), program, append(args, "--web.listen-address="+address, "--log.level=error")...)
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	testcluster.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
	testcluster.Await(t, program+" to be ready", func() bool {
		response, err := http.Get("http://" + address + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return address
}

// monitoring is a real Prometheus, with the alert rules, that scrapes a real Pushgateway.
type monitoring struct {
	t                       *testing.T
	prometheus, pushgateway string
}

func startMonitoring(t *testing.T, moreTargets ...string) monitoring {
	gateway := serve(t, "prometheus-pushgateway", "--persistence.file=")
	targets, err := json.Marshal(append(moreTargets, gateway))
	testcluster.Must(t, err)
	config := writeTemp(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: test, honor_labels: true, static_configs: [{targets: %s}]}]
`, filepath.Join(testcluster.Root(), "deploy", alertRules), targets))
	return monitoring{
		t, "http://" + serve(t, "prometheus", "--config.file="+config, "--storage.tsdb.path=data"), "http://" + gateway,
	}
}

// answers reports whether a query returns anything.
func (m monitoring) answers(query string) bool {
	m.t.Helper()
	response, err := http.Get(m.prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
	testcluster.Must(m.t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	testcluster.Must(m.t, json.NewDecoder(response.Body).Decode(&answer))
	if answer.Error != "" {
		m.t.Fatalf("%s: %s", query, answer.Error)
	}
	return len(answer.Data.Result) > 0
}

func (m monitoring) await(query string) {
	m.t.Helper()
	testcluster.Await(m.t, "an answer to "+query, func() bool { return m.answers(query) })
}
