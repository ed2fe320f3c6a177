package check_test

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/migrate/check"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/util/errkind"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const shopFile = "testdata/shop.yaml"

var today = time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shop() string { return string(must(os.ReadFile(shopFile))) }

func run(manifests string, options check.Options) *check.Report {
	options.Discount, options.Now = 80, today
	return checkOne(must(manifest.Load(context.Background(), []string{manifest.Stdin},
		manifest.Options{Stdin: strings.NewReader(manifests)})), options)
}

func written(t *testing.T, r *check.Report, format string) string {
	t.Helper()
	var out strings.Builder
	if err := r.Answer(format == "patches").Write(&out, strings.Replace(format, "patches", "text", 1), render.Style{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func finding(t *testing.T, r *check.Report, rule string) check.FindingEntry {
	t.Helper()
	i := slices.IndexFunc(r.Findings, func(f check.FindingEntry) bool { return f.Rule == rule })
	if i < 0 {
		t.Fatalf("no finding of %s in %+v", rule, r.Findings)
	}
	return r.Findings[i]
}

func TestShapesOfInputAndThePlan(t *testing.T) {
	r := run(shop(), check.Options{})
	var got []string
	for _, w := range r.Workloads {
		got = append(got, fmt.Sprint(w.Name, " ", w.Spot, " ", w.SavingPercent))
	}
	// The mailer is half of the cost and the cart a quarter, at a discount of 80%.
	if want := []string{
		"mailer ready 40", "cart fixable 15", "gadget unknown 0", "orders unsuitable 0",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if ready := r.Plan[0]; ready.CPUCores != 2 || ready.MemoryGiB != 15 || ready.CPUPercent != 50 ||
		ready.MemoryPercent != 50 {
		t.Errorf("the ready group is %+v", ready)
	}
	if len(r.NotChecked) != 1 || r.NotChecked[0].Kind != "Widget" || r.Provider != "gke" || r.Verdict != result.Fail {
		t.Errorf("got %+v on %q, and the verdict %s", r.NotChecked, r.Provider, r.Verdict)
	}
}

func TestFormats(t *testing.T) {
	r := checkOne(must(manifest.Load(context.Background(), []string{shopFile}, manifest.Options{})),
		check.Options{Discount: 75})
	for name, format := range map[string]string{
		"shop.txt": "text", "shop-patches.txt": "patches",
		"shop.json": "json", "shop.md": "markdown", "shop.xml": "junit",
		"shop.sarif": "sarif",
	} {
		got, path := written(t, r, format), filepath.Join("testdata", "golden", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got != string(must(os.ReadFile(path))) {
			t.Errorf("%s differs; run with -update and read the diff. Got:\n%s", path, got)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	r := run(strings.Replace(shop(), "{name: cart,", `{name: "<b>[x](y)\e[2J&",`, 1), check.Options{})
	for _, format := range r.Answer(false).Formats() {
		out := written(t, r, format)
		if strings.Contains(out, "\x1b") ||
			(format == "markdown" && (strings.Contains(out, "<b>") || strings.Contains(out, "[x](y)"))) {
			t.Errorf("%s passes markup or an escape on:\n%s", format, out)
		}
	}
	var suites struct{}
	if err := xml.Unmarshal([]byte(written(t, r, "junit")), &suites); err != nil {
		t.Error(err)
	}
	if !json.Valid([]byte(written(t, r, "sarif"))) {
		t.Error("the SARIF is not JSON")
	}
}

func TestWaiversFromAFile(t *testing.T) {
	waivers := must(check.ReadWaivers(saved(t, "\ufeffwaivers:\r\n"+
		"- {workload: Deployment/cart, reason: sessions are in memory, expires: 2026-06-15}\r\n"+
		"- {rules: [local-data], namespace: shop, reason: test data, expires: 2026-06-14}\r\n")))
	r := run(shop(), check.Options{Waivers: waivers})
	if f := finding(t, r, "lone-replica"); f.Severity != result.Warning || f.Waived != "sessions are in memory" {
		t.Errorf("on its last day the waiver should hold: %+v", f)
	}
	if f := finding(t, r, "local-data"); !f.Fails() || !strings.Contains(f.Message, "expired on 2026-06-14") {
		t.Errorf("an expired waiver should be named, and waive nothing: %+v", f)
	}
	waivers[1].Expires = ""
	if r = run(shop(), check.Options{Waivers: waivers}); r.Verdict != result.Pass || r.Workloads[3].Spot != "unsuitable" {
		t.Errorf("waivers should pass the check and change no status: %s, %+v", r.Verdict, r.Workloads)
	}
}

func TestWaiversInAnnotations(t *testing.T) {
	annotated := func(annotations string) *check.Report {
		return run(strings.Replace(shop(), "{name: cart,", "{name: cart, annotations: {"+annotations+"},", 1),
			check.Options{})
	}
	r := annotated("spotchaos.io/waive: 'no-prestop, lone-replica', spotchaos.io/waive-reason: retired soon")
	if finding(t, r, "lone-replica").Waived != "retired soon" || !finding(t, r, "local-data").Fails() {
		t.Errorf("only the cart's finding should be waived: %+v", r.Findings)
	}
	r = annotated("spotchaos.io/waive: lone-replica")
	if !finding(t, r, "lone-replica").Fails() || !strings.Contains(finding(t, r, "bad-annotation").Message, "no reason") {
		t.Errorf("a waiver with no reason should be ignored, and said to be: %+v", r.Findings)
	}
}

func TestBadWaiversAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"waivers: [{workload: web}]":                                 "no reason",
		"waivers: [{reason: x}]":                                     "neither a workload nor rules",
		"waivers: [{rules: [lone], reason: x}]":                      `no rule is named "lone"`,
		"waivers: [{workload: web, reason: x, expires: 01/02/2027}]": "YYYY-MM-DD",
		"waivers: [{workload: web, reson: x}]":                       "reson",
		"{apiVersion: spotchaos.io/v2, waivers: []}":                 "spotchaos.io/v2",
	} {
		if _, err := check.ReadWaivers(saved(t, text)); !errors.Is(err, errkind.ErrBadInput) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestABaselineFailsOnlyWhatIsNew(t *testing.T) {
	// A redirect in PowerShell writes UTF-16.
	sample := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().
		Bytes(must(os.ReadFile("testdata/baseline-v1.json"))))
	options := check.Options{Baseline: must(check.ReadBaseline(saved(t, string(sample))))}
	if r := run("\n\n"+shop(), options); r.Verdict != result.Pass || !finding(t, r, "local-data").Baseline {
		t.Errorf("known findings on other lines should pass: %+v", r.Findings)
	}
	if r := run(strings.Replace(shop(), "name: orders", "name: users", 1), options); r.Verdict != result.Fail {
		t.Error("the same rule on another workload should fail")
	}
	unserved := strings.Replace(shop(), "spec: {selector: {app: cart}, ports", "spec: {ports", 1)
	options.Baseline = must(
		check.ReadBaseline(saved(t, written(t, run(unserved, check.Options{}), "json"))))
	if !finding(t, run(shop(), options), "lone-replica").Fails() {
		t.Error("a warning that has become an error should fail")
	}
	for _, text := range []string{"FAIL (check)", `{"apiVersion": "spotchaos.io/v1", "kind": "Result"}`} {
		if _, err := check.ReadBaseline(saved(t, text)); !errors.Is(err, errkind.ErrBadInput) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestANameGivenTwiceIsAWarning(t *testing.T) {
	waivers := must(check.ReadWaivers(saved(t, "waivers: [{rules: [doubtful-input], reason: two overlays}]")))
	if f := finding(t, run(shop()+"---\n"+shop(), check.Options{Waivers: waivers}),
		"doubtful-input"); f.Waived != "two overlays" {
		t.Errorf("the waiver does not hold: %+v", f)
	}
	if f := finding(t, run(shop()+"---\n"+shop(), check.Options{}),
		"doubtful-input"); f.Severity != result.Warning || f.Line == 0 {
		t.Errorf("got %+v", f)
	}
}

func TestNothingCheckedIsInconclusiveInEveryFormat(t *testing.T) {
	r := run(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: web}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web}}`, check.Options{})
	if len(r.Workloads) != 1 || r.Workloads[0].Kind != "HelmRelease" {
		t.Errorf("the workloads are %+v", r.Workloads)
	}
	for format, want := range map[string]string{
		"text": "1 of 1 workload", "json": `"verdict": "inconclusive"`, "markdown": "--chart-dir",
		"junit": `errors="1"`, "sarif": `"executionSuccessful": false`,
	} {
		if got := written(t, r, format); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", format, want, got)
		}
	}
}

func TestEveryDocumentOfAWaiversFileCounts(t *testing.T) {
	waivers, err := check.ReadWaivers(
		saved(t, "---\nwaivers:\n- {workload: a, reason: x}\n---\n# none\n---\r\nwaivers:\n- {workload: b, reason: x}\n"))
	if err != nil || len(waivers) != 2 {
		t.Errorf("%+v, %v", waivers, err)
	}
}

func TestAWorkloadThatIsPinnedOffSpotSavesNothing(t *testing.T) {
	r := run(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {
  nodeSelector: {karpenter.sh/capacity-type: on-demand}, containers: [{name: main, resources: {requests: {cpu: 1}}}]}}}}`, check.Options{})
	if w := r.Workloads[0]; w.SavingPercent != 0 || !slices.Contains(w.Reasons, "pinned-off-spot") {
		t.Errorf("%+v", w)
	}
}

func checkOne(input *manifest.Set, options check.Options) *check.Report {
	return check.Run([]*manifest.Set{input}, options)
}

func TestTheSavingCountsTheReplicaThatAFixAdds(t *testing.T) {
	r := run(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {
  containers: [{name: web, resources: {requests: {cpu: 1}}}]}}}}`, check.Options{})
	// Two pods at a fifth of the price.
	if w := r.Workloads[0]; w.SavingPercent != 60 || w.AddedPods != 1 {
		t.Errorf("it adds %d pods, and saves %g%%", w.AddedPods, w.SavingPercent)
	}
}

func TestWorkloadsWithTheSamePodLevelRequestEachCountItOnce(t *testing.T) {
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {replicas: 3, template: {spec: {
  resources: {requests: {memory: 1.5Gi}}, overhead: {memory: 0.5Gi}, containers: [{name: main}]}}}}`
	r := run(strings.Replace(deployment, "NAME", "a", 1)+"\n---\n"+strings.Replace(deployment, "NAME", "b", 1), check.Options{})
	if a, b := r.Workloads[0].MemoryGiB, r.Workloads[1].MemoryGiB; a != 6 || b != 6 {
		t.Errorf("they request %g and %g GiB, want 6 each", a, b)
	}
}

func TestAMissingChartIsNotBlamedOnTheFile(t *testing.T) {
	r := run(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web},
  spec: {source: {repoURL: "https://charts.example.test", chart: web}}}`, check.Options{})
	var advice string
	for _, f := range r.Findings {
		if f.Rule == "doubtful-input" {
			advice += f.Fix
		}
	}
	if !strings.Contains(advice, "pass --chart-dir") || strings.Contains(advice, "Correct the file") {
		t.Errorf("the advice is %q", advice)
	}
}

func TestTheDefaultDiscountIsCalledAssumed(t *testing.T) {
	input := must(manifest.Load(t.Context(), []string{shopFile}, manifest.Options{}))
	for discount, want := range map[float64]bool{66: true, 71: false, 0: false} {
		text := written(t, checkOne(input, check.Options{Discount: discount}), "text")
		if strings.Contains(text, "The discount is assumed") != want {
			t.Errorf("at %g%%:\n%s", discount, text)
		}
	}
}

func TestADoubtAboutTheRepositoryIsNotBlamedOnTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	const application = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web},
  spec: {source: {repoURL: "https://git.example.test/shop.git", path: web}}}`
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}"
	if err := errors.Join(os.Mkdir("web", 0o700), os.WriteFile("web/account.yaml", []byte(account), 0o600),
		os.WriteFile("app.yaml", []byte(application), 0o600)); err != nil {
		t.Fatal(err)
	}
	r := check.Run(must(manifest.LoadAll(t.Context(), []string{"."}, manifest.Options{})), check.Options{})
	if f := finding(t, r, "doubtful-input"); !strings.HasPrefix(f.Fix, "No change is needed if") {
		t.Errorf("%s has the advice %q", f.Message, f.Fix)
	}
}

func TestTheSettingsOfAToolAreNoWorkload(t *testing.T) {
	const settings = "\n---\n{apiVersion: kind.x-k8s.io/v1alpha4, kind: Cluster, nodes: [{role: worker}]}\n"
	without, with := run(shop(), check.Options{}), run(shop()+settings, check.Options{})
	if len(with.Workloads) != len(without.Workloads) || len(with.NotChecked) != len(without.NotChecked) {
		t.Errorf("the workloads are %+v, and these were not checked: %v", with.Workloads, with.NotChecked)
	}
}
