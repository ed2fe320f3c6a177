//go:build integration

package deploy

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

func TestTheManifestsAreGeneratedFromTheChart(t *testing.T) {
	fresh := t.TempDir()
	tool(t, "", "./generate.sh", fresh)
	if diff, err := exec.Command("diff", "-ru", "manifests", fresh).CombinedOutput(); err != nil {
		t.Errorf("run deploy/generate.sh:\n%s", diff)
	}
}

func helmTemplate(t *testing.T, values string) string {
	return tool(t, values, "helm", "template", "spotchaos", "chart", "--namespace=spotchaos",
		"--set=watch.enabled=true", "--values=-")
}

func TestPermissionsFollowTheScenario(t *testing.T) {
	for _, scenario := range []string{
		`{targets: {namespaces: [shop, blog]}, probes: [{url: "service://web.shop:80/a.b"}, {url: "service://web/x.y"}, {url: "http://localhost"}, {command: ["true"]}]}`,
		`{steps: [{take: {}}, {wait: {for: recovery}}, {take: {method: gke}}]}`,
		`{steps: [{take: {method: aks, noDrain: true}}]}`,
		`{steps: [{take: {disableEviction: true, targets: {namespaces: [shop]}}}]}`,
	} {
		checkLeastRights(t, helmTemplate(t, "{stateNamespace: ops, scenario: "+scenario+"}"), "ops")
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for value, want := range map[string]string{
		"method=exec": "'drain', 'abrupt'", "arm=true": "'arm' not allowed", "armed=no": "want boolean",
		"image.tag=1": "want string", "scenario.steps[0].take.method=exec": "cannot be scheduled",
	} {
		if output, err := exec.Command("helm", "template", "chart", "--set", value).CombinedOutput(); err == nil ||
			!strings.Contains(string(output), want) {
			t.Errorf("%s: %.500s", value, output)
		}
	}
}

const everyValue = `
armed: true
failOnVerdict: true
method: gke
schedule: "0 0 29 2 *"
timeZone: Europe/Berlin
activeDeadlineSeconds: 1000000
scenario: {schedule: {days: [Mon-Thu], hours: "10:00-16:00", blackouts: [2027-12-24]}}
extraArgs: [--max-recovery, "60"]
env: [{name: TOKEN, value: x}]
notifications: {clusterName: "123", secretName: hooks, pushgateway: "http://localhost:9091"}
watch: {enabled: true, extraArgs: [--keep=5]}
monitoring: {dashboard: true, labels: {release: prometheus}}
image: {tag: "20270105"}
imagePullSecrets: [{name: registry}]
avoidSpot: false
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
priorityClassName: system-cluster-critical
podAnnotations: {sidecar.istio.io/inject: "false"}
`

func TestHelmInstallsAndRemovesTheChart(t *testing.T) {
	w := testcluster.NewWorld(t)
	tool(t, everyValue, "helm", "lint", "--strict", "chart", "--values=-")
	helm := func(stdin string, args ...string) string {
		return tool(t, stdin, "helm", append(args, "--kubeconfig", w.Kubeconfig, "--namespace", w.Name)...)
	}
	helm(everyValue, "install", "all", "chart", "--values=-")
	installed := helm("", "get", "manifest", "all")
	for _, want := range []string{
		"spotchaos:20270105", "key: slack-webhook", "grafana_dashboard", "sidecar.istio.io/inject",
	} {
		if !strings.Contains(installed, want) {
			t.Errorf("the release lacks %q", want)
		}
	}
	if strings.Contains(installed, "--dry-run") || strings.Contains(installed, "--ignore-verdict") {
		t.Error("the drill is not armed, or ignores its verdict")
	}
	helm("", "uninstall", "all")
}

func TestTheOperatorGetsTheSameRules(t *testing.T) {
	type rule struct {
		Spec struct {
			Groups []struct {
				Rules []struct {
					Alert string `json:"alert"`
				} `json:"rules"`
			} `json:"groups"`
		} `json:"spec"`
	}
	rules := objectsOf[rule](t, helmTemplate(t, "monitoring: {operator: true}"), "PrometheusRule")[0].Spec.Groups[0].Rules
	if want := strings.Count(readFile(t, alertRules), "- alert:"); len(rules) != want {
		t.Errorf("got %v, want %d rules", rules, want)
	}
}

func TestTheValuesInTheManualWork(t *testing.T) {
	_, example, _ := strings.Cut(readFile(t, "../docs/scheduling.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	manifests := helmTemplate(t, example)
	checkLeastRights(t, manifests, "default")
	if !strings.Contains(manifests, "services/proxy") {
		t.Errorf("the example's probe was not read:\n%s", example)
	}
}
