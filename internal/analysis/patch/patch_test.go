package patch_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/yaml/yamledit"
	"github.com/spotchaos/spotchaos/internal/yaml/yamltree"
)

var web = patch.Target{Kind: "Deployment", Namespace: "shop", Name: "web"}

func inPod(fields ...patch.Fields) patch.Fields { return patch.Under("spec.template.spec", fields...) }

func parse(t *testing.T, text string) *yamltree.Tree {
	t.Helper()
	tree, err := yamltree.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestYAMLBeginsWithTheCommandThatAppliesIt(t *testing.T) {
	two := patch.Under("spec", patch.Set("replicas", 2))
	want := `# kubectl patch deployment web -n shop --patch-file fix.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 2
`
	if got := patch.Of(web, two).YAML(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	for command, p := range map[string]*patch.Patch{
		"kubectl apply -f fix.yaml":                      patch.NewObject(web, two),
		"kubectl patch --local -f job.yaml":              patch.Of(patch.Target{Kind: "Job", Name: "web"}, two),
		"kubectl patch computeclass cheap --type merge ": patch.Of(patch.Target{Kind: "ComputeClass", Name: "cheap"}, two),
	} {
		if !strings.HasPrefix(p.YAML(), "# "+command) {
			t.Errorf("want the command %q:\n%s", command, p.YAML())
		}
	}
}

func TestWhatGetsNoPatch(t *testing.T) {
	two := patch.Under("spec", patch.Set("replicas", 2))
	for name, p := range map[string]*patch.Patch{
		"no field":                   patch.Of(web, inPod(patch.List("containers"))),
		"an unknown kind":            patch.Of(patch.Target{Kind: "Widget", Name: "web"}, two),
		"a command in the name":      patch.Of(patch.Target{Kind: "Job", Name: "web; reboot"}, two),
		"a command in the namespace": patch.NewObject(patch.Target{Kind: "Job", Namespace: "$(id)", Name: "web"}, two),
	} {
		if p.For(patch.Automatic) != nil || p.YAML() != "" {
			t.Errorf("%s: got\n%s", name, p.YAML())
		}
	}
}

func TestTextThatLooksLikeAnotherTypeStaysText(t *testing.T) {
	for _, text := range []string{"true", "010", "null", "a: b # c", "no"} {
		var read appsv1.Deployment
		p := patch.Of(web, inPod(patch.Under("nodeSelector", patch.Set("example.test/key", text))))
		err := yaml.UnmarshalStrict([]byte(p.YAML()), &read)
		if got := read.Spec.Template.Spec.NodeSelector["example.test/key"]; err != nil || got != text {
			t.Errorf("%q is read as %q (%v)", text, got, err)
		}
	}
}

func TestAffectsPlacement(t *testing.T) {
	if !patch.Of(web, inPod(patch.Remove("nodeName"))).AffectsPlacement() {
		t.Error("the name of a node affects placement")
	}
	if patch.Of(web, inPod(patch.Set("terminationGracePeriodSeconds", 10))).AffectsPlacement() {
		t.Error("a grace period does not affect placement")
	}
}

const pod = `containers:
- name: main
  image: web
- name: side
  image: proxy
nodeSelector:
  disk: ssd
  spot: "true"
tolerations:
- key: gpu
topologySpreadConstraints:
- topologyKey: zone
  maxSkew: 1
  minDomains: 3
`

// The same patch is applied to an object in memory, and edited into a file. Both must give the wanted pod.
func TestAPatchChangesAnObjectAndAFileAlike(t *testing.T) {
	spread := corev1.TopologySpreadConstraint{TopologyKey: "zone", MaxSkew: 2}
	for name, c := range map[string]struct {
		fields   patch.Fields
		old, new string
	}{
		"a new field":   {patch.Set("nodeName", "n1"), "tolerations:", "nodeName: n1\ntolerations:"},
		"a removed key": {patch.Under("nodeSelector", patch.Remove("spot", "absent")), `spot: "true"`, ""},
		"a container, by its name": {
			patch.List("containers", slices.Concat(patch.Set("name", "side"), patch.Set("image", "envoy"))), "proxy", "envoy",
		},
		"a list with no key is replaced": {patch.List("tolerations", patch.Set("key", "spot")), "key: gpu", "key: spot"},
		"an appended item": {
			patch.Append("tolerations", []corev1.Toleration{{Key: "gpu"}}, patch.Set("key", "spot")),
			"- key: gpu", "- key: gpu\n- key: spot",
		},
		"a list with a key is merged": {
			patch.List("topologySpreadConstraints", slices.Concat(patch.Set("topologyKey", "zone"), patch.Set("maxSkew", 2))),
			"maxSkew: 1", "maxSkew: 2",
		},
		"unless it is replaced": {
			patch.Replace("topologySpreadConstraints", []corev1.TopologySpreadConstraint{spread}),
			"maxSkew: 1\n  minDomains: 3", "maxSkew: 2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			original, want := podOf(t, pod), podOf(t, strings.Replace(pod, c.old, c.new, 1))
			for _, path := range []string{"spec", "spec.jobTemplate.spec"} {
				got, err := patch.ApplyToSpec(patch.Of(web, patch.Under(path, c.fields)), original)
				if err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("under %s, got %+v (%v)", path, got, err)
				}
			}
			if !reflect.DeepEqual(original, podOf(t, pod)) {
				t.Errorf("the original has changed: %+v", original)
			}
			edited := editFile(t, pod, patch.Edits(yamltree.NewMapping("", c.fields...), parse(t, pod)))
			if !reflect.DeepEqual(podOf(t, edited), want) {
				t.Errorf("the file is:\n%s", edited)
			}
			if again := patch.Edits(yamltree.NewMapping("", c.fields...), parse(t, edited)); len(again) > 0 {
				t.Errorf("a second time, it needs the edits %+v", again)
			}
		})
	}
}

func podOf(t *testing.T, text string) (spec corev1.PodSpec) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

const fullPod = `containers:
- name: main
  ports: [{containerPort: 80, name: http}, {containerPort: 90}]
  resources: {requests: {cpu: 100m, memory: 1Gi}}
  readinessProbe: {httpGet: {port: http}, periodSeconds: 10}
  lifecycle: {preStop: {exec: {command: [sleep, "1"]}}}
- {name: side}
initContainers: [{name: first}, {name: proxy, restartPolicy: Always}]
terminationGracePeriodSeconds: 60
nodeName: n1
nodeSelector: {disk: ssd}
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, labelSelector: {matchLabels: {app: web}}}]
`

func TestAPatchIsMergedAsKubernetesMergesIt(t *testing.T) {
	for _, change := range []string{
		"{terminationGracePeriodSeconds: 20, nodeName: null, hostNetwork: true}",
		"{terminationGracePeriodSeconds: null, affinity: null, nodeSelector: null, resources: {limits: {cpu: 2}}}",
		"{nodeSelector: {disk: null, spot: 'true'}, overhead: {cpu: 10m}}",
		"{containers: [{name: side, readinessProbe: {tcpSocket: {port: 80}}}]}",
		"{containers: [{name: main, readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2}}, {name: side, image: x}]}",
		"{containers: [{name: main, lifecycle: {preStop: {exec: null, sleep: {seconds: 5}}}}]}",
		"{containers: [{name: main, lifecycle: {preStop: {exec: {command: [wait]}}}}]}",
		"{containers: [{name: main, resources: {requests: {cpu: 1, memory: null}}}]}",
		"{containers: [{name: main, ports: [{containerPort: 90, name: metrics}]}]}",
		"{initContainers: [{name: proxy, lifecycle: {preStop: {sleep: {seconds: 5}}}}]}",
		"{affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}}",
		"{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]}}}}",
		"{topologySpreadConstraints: [{topologyKey: zone, labelSelector: {matchLabels: {tier: a}}}, {topologyKey: host}]}",
		"{topologySpreadConstraints: [{topologyKey: host, maxSkew: 2}, {$patch: replace}]}",
		"{tolerations: [{key: spot, tolerationSeconds: 5}], unknown: 1}",
	} {
		original, fields := podOf(t, fullPod), parse(t, change)
		got, err := patch.ApplyToSpec(patch.Of(web, patch.Under("spec", fields.Children)), original)
		merged, theirErr := strategicpatch.StrategicMergePatch(parse(t, fullPod).AppendJSON(nil), fields.AppendJSON(nil), original)
		var want corev1.PodSpec
		if err := errors.Join(err, theirErr, yaml.Unmarshal(merged, &want)); err != nil {
			t.Fatalf("%s: %v", change, err)
		}
		if !equality.Semantic.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", change, got, want)
		}
		if !reflect.DeepEqual(original, podOf(t, fullPod)) {
			t.Errorf("%s has changed the original: %+v", change, original)
		}
	}
}

func TestTheSelectorOfAPDBIsReplaced(t *testing.T) {
	old := policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}}
	got, err := patch.ApplyToSpec(patch.Of(web, patch.Under("spec.selector.matchLabels", patch.Set("tier", "a"))), old)
	if labels := metav1.FormatLabelSelector(got.Selector); err != nil || labels != "tier=a" {
		t.Errorf("got %s (%v)", labels, err)
	}
}

func TestAPatchThatKubernetesRefusesIsAnError(t *testing.T) {
	for change, want := range map[string]string{
		"{containers: [{image: envoy}]}":                           "containers: an item has no name",
		"{terminationGracePeriodSeconds: long}":                    "terminationGracePeriodSeconds: ",
		"{containers: [{name: main, resources: {limits: [cpu]}}]}": "containers: resources: limits: ",
		"{overhead: {cpu: much}}":                                  "overhead: cpu: ",
	} {
		_, err := patch.ApplyToSpec(patch.Of(web, patch.Under("spec", parse(t, change).Children)), podOf(t, pod))
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v", change, err)
		}
	}
}

func TestOnlyAdds(t *testing.T) {
	for text, want := range map[string]bool{
		"{a: {b: 1}, c: [{d: 2}]}": true, "{a: {b: null}}": false, "{c: [{d: 2}, {$patch: replace}]}": false,
	} {
		if got := patch.OnlyAdds(parse(t, text)); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func editFile(t *testing.T, text string, edits []yamledit.Edit) string {
	t.Helper()
	file := yamledit.NewFile(text)
	for _, edit := range edits {
		if err := file.Edit(file.FirstDocument(), edit); err != nil {
			t.Fatal(err)
		}
	}
	return file.String()
}
