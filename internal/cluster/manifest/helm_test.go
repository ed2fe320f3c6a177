//go:build integration

package manifest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
)

func withChart(t *testing.T, files map[string]string) {
	t.Setenv("HOME", t.TempDir())
	files["charts/web/Chart.yaml"] = "{apiVersion: v2, name: web, version: 1.0.0}"
	files["charts/web/values.yaml"] = "replicas: 1"
	files["charts/web/templates/web.yaml"] = "---\n" + deployment(`"{{ .Release.Name }}"`, "{{ .Values.replicas }}")
	writeRepository(t, files)
}

func TestAChartIsRenderedWithItsValues(t *testing.T) {
	withChart(t, map[string]string{"a,b.yaml": "replicas: 2", "later.yaml": "replicas: 3"})
	expectWorkloads(t, "charts/web", manifest.Options{Values: []string{"a,b.yaml", "later.yaml"}},
		"web default/web 3 later.yaml")
	expectWorkloads(t, "charts", manifest.Options{}, "web default/web 1 charts/web/values.yaml")
}

func TestReleasesAreRenderedAsTheirControllersDo(t *testing.T) {
	const inRepository = "chart: {spec: {chart: ./charts/web, sourceRef: {kind: GitRepository, name: self}}}"
	withChart(t, map[string]string{
		"charts/web/big.yaml": "replicas: 7",
		"apps/all.yaml": flux("HelmRelease", "inline",
			inRepository+", values: {replicas: 2}, valuesFrom: [{kind: Secret, name: s}]") +
			flux("HelmRelease", "mapped",
				"chart: {spec: {chart: web}}, targetNamespace: shop, valuesFrom: [{kind: ConfigMap, name: m}]") +
			flux("HelmRelease", "patched", inRepository+`, postRenderers: [{kustomize: {patches: [{target: {kind: Deployment}, `+
				`patch: '- {op: add, path: /spec/replicas, value: 4}'}]}}]`) +
			flux("HelmRelease", "absent", "chart: {spec: {chart: other}}") +
			application("argo", "path: charts/web, helm: {valueFiles: [big.yaml]}") +
			application("set", `chart: web, helm: {parameters: [{name: replicas, value: "5"}]}`) +
			"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: m, namespace: flux}, data: {values.yaml: 'replicas: 3'}}",
	})
	sets := expectWorkloads(t, ".", manifest.Options{ChartDir: "charts"},
		"argo shop/argo 7 charts/web/big.yaml", "inline flux/inline 2 apps/all.yaml",
		"mapped shop/shop-mapped 3 apps/all.yaml",
		"patched flux/patched 4 apps/all.yaml", "set shop/set 5 apps/all.yaml")
	if warnings := fmt.Sprint(sets[0].Warnings); !strings.Contains(warnings, "never read") ||
		!strings.Contains(warnings, "--fetch-charts") {
		t.Errorf("warnings: %s", warnings)
	}
}

func TestAChartIsFetchedOnlyIfThatIsAllowed(t *testing.T) {
	served := t.TempDir()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.FileServer(http.Dir(served)).ServeHTTP(w, r)
	}))
	defer server.Close()
	withChart(t, map[string]string{"apps/web.yaml": flux("HelmRepository", "ours", fmt.Sprintf("url: %q", server.URL)) +
		flux("HelmRelease", "web",
			"chart: {spec: {chart: web, version: 1.x, sourceRef: {kind: HelmRepository, name: ours}}}")})
	for _, args := range [][]string{{"package", "charts/web", "-d", served}, {"repo", "index", served}} {
		if output, err := exec.Command("helm", args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	if expectWorkloads(t, "apps", manifest.Options{}); requests.Load() > 0 {
		t.Error("the chart server was contacted")
	}
	expectWorkloads(t, "apps", manifest.Options{FetchCharts: true}, "web flux/web 1 apps/web.yaml")
	archive := filepath.Join(served, "web-1.0.0.tgz")
	expectWorkloads(t, archive, manifest.Options{}, "web default/web 1 "+archive)
}
