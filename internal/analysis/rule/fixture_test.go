package rule_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// app writes a workload in YAML's flow style. Its fields are more entries of each mapping.
type app struct {
	kind, name, namespace, image       string
	replicas                           int
	annotations, spec, podSpec, fields string
}

// Fields that make a served workload sound.
const (
	probed = `ports: [{containerPort: 8080}], readinessProbe: {tcpSocket: {port: 8080}}, `
	paused = `lifecycle: {preStop: {sleep: {seconds: 5}}}, `
	apart  = `topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}], `
	disk   = `volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard-rwo}}], `
)

func (a app) defaulted() app {
	a.kind, a.name, a.namespace, a.image = cmp.Or(a.kind, "Deployment"), cmp.Or(a.name, "web"), cmp.Or(a.namespace,
		"default"), cmp.Or(a.image, "example.test/web:1")
	return a
}

func (a app) pod(more string) string {
	return fmt.Sprintf(`spec: {%s %s containers: [{name: main, image: %q, %s}]}`, more, a.podSpec, a.image, a.fields)
}

func (a app) String() string {
	a = a.defaulted()
	group, spec := "apps", fmt.Sprintf("selector: {matchLabels: {app: %s}}, ", a.name)
	if a.kind == "Job" {
		group, spec = "batch", ""
	} else if a.replicas != 0 {
		spec += fmt.Sprintf("replicas: %d, ", a.replicas)
	}
	return fmt.Sprintf("---\napiVersion: %s/v1\nkind: %s\nmetadata: {name: %s, namespace: %s, annotations: {%s}}\n"+
		"spec: {%s %s template: {metadata: {labels: {app: %[3]s, tier: fe}}, %[8]s}}\n",
		group, a.kind, a.name, a.namespace, a.annotations, spec, a.spec, a.pod(""))
}

// on writes the workload, and a ready pod of it on each of the nodes.
func (a app) on(nodes ...string) string {
	a = a.defaulted()
	a.replicas = cmp.Or(a.replicas, len(nodes))
	text := a.String()
	for i, node := range nodes {
		text += fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s-%[2]d, namespace: %[3]s, labels: {app: %[1]s, tier: fe}, ownerReferences: [{apiVersion: apps/v1, kind: %[4]s, name: %[1]s, uid: %[1]s, controller: true}]}
%[5]s
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
`, a.name, i, a.namespace, a.kind, a.pod("nodeName: "+node+","))
	}
	return text
}

func object(apiVersion, kind, name, rest string) string {
	namespace, name, namespaced := strings.Cut(name, "/")
	if !namespaced {
		namespace, name = "", namespace
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %q}\n%s\n", apiVersion, kind,
		name, namespace, rest)
}

func service(name, selects string) string {
	return object("v1", "Service", name, "spec: {selector: {app: "+selects+"}, ports: [{port: 53}]}")
}

func budget(name, spec string) string {
	return object("policy/v1", "PodDisruptionBudget", name, "spec: {"+spec+"}")
}

func webBudget(limit string) string {
	return budget("default/web", limit+", selector: {matchLabels: {app: web}}")
}

func class(spec string) string {
	return object("cloud.google.com/v1", "ComputeClass", "cheap", "spec: {"+spec+"}")
}

func webhook(more string) string {
	return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "policy",
		`webhooks: [{name: policy.example.test, `+more+`
  clientConfig: {service: {namespace: default, name: web}}, rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}]`)
}

const (
	spot      = `cloud.google.com/gke-spot: "true", `
	elsewhere = `namespaceSelector: {matchLabels: {guarded: "true"}}, `
)

func node(name, labels, spec string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Node
metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, %[2]s}}
spec: {%[3]s}
status: {allocatable: {cpu: "2", memory: 8Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
`, name, labels, spec)
}

func zone(name string) string { return "topology.kubernetes.io/zone: " + name + ", " }

// zonalClaim is the claim "data", bound to a volume in zone a.
var zonalClaim = object("v1", "PersistentVolumeClaim", "default/data",
	"spec: {accessModes: [ReadWriteOnce], volumeName: pv}") +
	object("v1", "PersistentVolume", "pv", "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: "+
		"[{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}}")

const mountsClaim = `volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], `

func load(t testing.TB, manifests string) *snapshot.Index {
	t.Helper()
	set, err := manifest.Load(context.Background(), []string{manifest.Stdin},
		manifest.Options{Stdin: strings.NewReader(manifests)})
	if err != nil || len(set.Warnings) > 0 {
		t.Fatalf("reading the fixture: %v %v\n%s", err, set.Warnings, manifests)
	}
	return snapshot.NewIndex(set.Cluster)
}

// applied patches the object that a fix names, or adds the fix if there is none.
func applied(t *testing.T, manifests, fix string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%v in\n%s", err, fix)
		}
	}
	var patch unstructured.Unstructured
	must(yaml.Unmarshal([]byte(fix), &patch.Object))
	documents := strings.Split(manifests, "---\n")
	for i, document := range documents {
		var target unstructured.Unstructured
		must(yaml.Unmarshal([]byte(document), &target.Object))
		if target.GetKind() != patch.GetKind() || target.GetName() != patch.GetName() ||
			target.GetNamespace() != patch.GetNamespace() {
			continue
		}
		typed, err := scheme.Scheme.New(target.GroupVersionKind())
		if err != nil { // a custom kind, whose patch sets a field of its spec
			for key, value := range patch.Object["spec"].(map[string]any) {
				must(unstructured.SetNestedField(target.Object, value, "spec", key))
			}
		} else {
			target.Object, err = strategicpatch.StrategicMergeMapPatch(target.Object, patch.Object, typed)
			must(err)
		}
		patched, err := yaml.Marshal(target.Object)
		must(err)
		documents[i] = string(patched)
		return strings.Join(documents, "---\n")
	}
	if !strings.HasPrefix(fix, "# kubectl apply") {
		t.Fatalf("the patch names no object:\n%s", fix)
	}
	return manifests + "---\n" + fix
}

// gist is the findings as "severity rule", in alphabetical order.
func gist(findings []result.Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, string(f.Severity)+" "+f.Rule)
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func expectSaid(t *testing.T, findings []result.Finding, want string, phrases []string) {
	t.Helper()
	var said string
	for _, f := range findings {
		said += f.Message + " " + f.Fix + "\n"
	}
	if got := gist(findings); got != want {
		t.Errorf("got %q, want %q\n%s", got, want, said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			t.Errorf("no finding says %q:\n%s", phrase, said)
		}
	}
}
