package testcluster

import (
	"cmp"
	"encoding/json"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
)

// App is a workload whose pods are labelled app=Name, listen on 8080 and are probed each second.
type App struct {
	Name string
	// Kind is Deployment unless it is StatefulSet or Job.
	Kind     string
	Replicas int
	// Behaviour is the sandbox's pod annotations without their prefix, as "start=2s stop=never".
	Behaviour string
	// Service and MinAvailable add a Service and a PDB of the app's name.
	Service      bool
	MinAvailable int
	// Apart keeps the replicas on different nodes.
	Apart bool
	// ReadyOverHTTP makes its readiness probe a GET, and not a TCP connection.
	ReadyOverHTTP bool
	// Spec, PodSpec and Container are more fields of each, in YAML's flow style without the outer braces.
	Spec, PodSpec, Container string
}

var appTemplate = template.Must(template.New("app").Parse(`
apiVersion: {{if eq .Kind "Job"}}batch{{else}}apps{{end}}/v1
kind: {{.Kind}}
metadata: {name: {{.Name}}}
spec: {
  {{if eq .Kind "Job"}}parallelism: {{.Replicas}}, completions: {{.Replicas}},
  {{else}}replicas: {{.Replicas}}, selector: {matchLabels: {app: {{.Name}}}},{{end}}
  template: {
    metadata: {labels: {app: {{.Name}}}, annotations: {{.Annotations}}},
    spec: {
      {{if eq .Kind "Job"}}restartPolicy: Never,{{end}}
      {{if .Apart}}affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: {{.Name}}}}}]}},{{end}}
      containers: [{name: main, image: "example.test/{{.Name}}:1", ports: [{containerPort: 8080}],
        readinessProbe: { {{if .ReadyOverHTTP}}httpGet{{else}}tcpSocket{{end}}: {port: 8080}, periodSeconds: 1},
        {{.Container}}}],
      {{.PodSpec}}}},
  {{.Spec}}}
{{if .Service}}---
apiVersion: v1
kind: Service
metadata: {name: {{.Name}}}
spec: {selector: {app: {{.Name}}}, ports: [{port: 80, targetPort: 8080}]}
{{end}}{{if .MinAvailable}}---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{.Name}}}
spec: {minAvailable: {{.MinAvailable}}, selector: {matchLabels: {app: {{.Name}}}}}
{{end}}`))

// Annotations spells Behaviour out, as JSON.
func (a App) Annotations() (string, error) {
	annotations := map[string]string{}
	for pair := range strings.FieldsSeq(a.Behaviour) {
		key, value, _ := strings.Cut(pair, "=")
		annotations["sandbox.spotchaos.io/"+key] = value
	}
	encoded, err := json.Marshal(annotations)
	return string(encoded), err
}

// ApplyApp creates or updates an app, and does not wait.
func (w *World) ApplyApp(app App) {
	w.T.Helper()
	app.Kind, app.Replicas = cmp.Or(app.Kind, "Deployment"), cmp.Or(app.Replicas, 1)
	var manifests strings.Builder
	Must(w.T, appTemplate.Execute(&manifests, app))
	w.Apply(manifests.String())
}

// Deploy creates apps, waits until all are ready, and returns their pods. To
// place pods on a node, deploy them before the other nodes are added.
func (w *World) Deploy(apps ...App) (pods []corev1.Pod) {
	w.T.Helper()
	for _, app := range apps {
		w.ApplyApp(app)
	}
	for _, app := range apps {
		pods = append(pods, w.AwaitReady(app.Name, cmp.Or(app.Replicas, 1))...)
	}
	return pods
}
