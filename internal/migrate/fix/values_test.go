//go:build integration

package fix_test

import (
	"maps"
	"strings"
	"testing"
)

// chart has two workloads. The value replicas would change both, and no value sets a preStop hook.
func chart(files repository) repository {
	template := func(name string) string {
		text := strings.ReplaceAll(strings.Replace(web, "replicas: 1",
			"replicas: {{ .Values.replicas | default .Values.web.replicaCount }}", 1)+service+
			"{{- if .Values.web.pdb.enabled }}\n"+strings.Replace(pdb, ": 1", ": {{ .Values.web.pdb.maxUnavailable }}", 1)+
			"{{- end }}\n", "web", name)
		return text
	}
	all := repository{
		"chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}\n",
		"chart/values.yaml": "replicas: 0\nweb:\n  replicaCount: 1\n  pdb: {enabled: false}\napi:\n" +
			"  replicaCount: 2\n  pdb: {enabled: true, maxUnavailable: 1}\n",
		"chart/templates/web.yaml": template("web"), "chart/templates/api.yaml": template("api"),
	}
	maps.Copy(all, files)
	return all
}

const newValues = "web:\n  replicaCount: 2\n  pdb:\n    enabled: true\n    maxUnavailable: 1\n"

func indented(text, by string) string {
	return by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
}

func TestTheKeyOfAChartIsFoundByRendering(t *testing.T) {
	opts := on("chart")
	opts.Read.Values = []string{"prod.yaml"}
	expect(t, chart(repository{"prod.yaml": "# production\n"}), opts,
		repository{"prod.yaml": "# production\n" + newValues})

	own := strings.NewReplacer("replicaCount: 1", "replicaCount: 2", "enabled: false", "enabled: true, maxUnavailable: 1")
	expect(t, chart(nil), on("."), repository{"chart/values.yaml": own.Replace(chart(nil)["chart/values.yaml"])})
}

func TestTheValuesOfAReleaseAreEdited(t *testing.T) {
	const flux = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop}\nspec:\n" +
		"  chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository}}}\n"
	const argo = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: shop}\nspec:\n  source:\n" +
		"    path: chart\n"
	const text = "    helm:\n      values: |\n        other: 1 # kept\n"
	for before, after := range map[string]string{
		flux:        flux + "  values:\n" + indented(newValues, "    "),
		argo:        argo + "    helm:\n      valuesObject:\n" + indented(newValues, "        "),
		argo + text: argo + text + indented(newValues, "        "),
	} {
		expect(t, chart(repository{"apps/shop.yaml": before}), on("."), repository{"apps/shop.yaml": after})
	}
}

func TestAChartWithNoKeyGetsAPostRenderPatch(t *testing.T) {
	files := chart(nil)
	files["chart/templates/api.yaml"] = strings.Replace(files["chart/templates/api.yaml"], "preStop", "postStart", 1)
	_, report := fixed(t, files, on("chart"))
	if left := report.Remaining; len(left) != 1 || !strings.Contains(left[0].Reason, "no value that sets lifecycle") ||
		!strings.Contains(left[0].PostRenderPatch, "preStop:") {
		t.Errorf("%+v", left)
	}
}
