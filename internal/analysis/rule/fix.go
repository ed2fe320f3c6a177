package rule

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// fix is a sentence that names the field to change, and the manifest that changes it if one exists.
type fix struct{ text, yaml string }

func advise(format string, args ...any) fix { return fix{text: fmt.Sprintf(format, args...)} }

func (f fix) with(manifest string) fix { f.yaml = manifest; return f }

// apiVersions holds the kinds that a fix can be written for.
var apiVersions = map[string]string{
	snapshot.KindDeployment: "apps/v1", snapshot.KindStatefulSet: "apps/v1", snapshot.KindReplicaSet: "apps/v1",
	snapshot.KindDaemonSet: "apps/v1", snapshot.KindReplicationController: "v1",
	snapshot.KindJob: "batch/v1", snapshot.KindCronJob: "batch/v1",
	kindBudget: "policy/v1", kindHPA: "autoscaling/v2", kindQuota: "v1", snapshot.KindComputeClass: "cloud.google.com/v1",
	kindValidating: "admissionregistration.k8s.io/v1", kindMutating: "admissionregistration.k8s.io/v1",
}

const (
	kindBudget     = "PodDisruptionBudget"
	kindHPA        = "HorizontalPodAutoscaler"
	kindQuota      = "ResourceQuota"
	kindService    = "Service"
	kindValidating = "ValidatingWebhookConfiguration"
	kindMutating   = "MutatingWebhookConfiguration"
)

// patch is a strategic-merge patch under the command that applies it.
func patch(target subject, body string) string {
	command := "kubectl patch " + strings.ToLower(target.ref.Kind) + " " + target.ref.Name
	if target.namespace != "" {
		command += " -n " + target.namespace
	}
	command += " --patch-file fix.yaml"
	if target.ref.Kind == snapshot.KindJob { // its template and policy cannot change, so it is made anew
		command = "kubectl patch --local -f job.yaml --patch-file fix.yaml -o yaml | kubectl replace --force -f -"
	}
	return manifest(command, target, body)
}

func newObject(target subject, body string) string {
	return manifest("kubectl apply -f fix.yaml", target, body)
}

// manifest is empty for a name that no cluster would take, since the command is pasted into a shell.
func manifest(command string, target subject, body string) string {
	version := apiVersions[target.ref.Kind]
	if version == "" || body == "" || !safeName(target.ref.Name) || target.namespace != "" && !safeName(target.namespace) {
		return ""
	}
	head := "# " + command + "\napiVersion: " + version + "\nkind: " + target.ref.Kind + "\nmetadata:\n  name: " + scalar(target.ref.Name) + "\n"
	if target.namespace != "" {
		head += "  namespace: " + scalar(target.namespace) + "\n"
	}
	return head + body
}

func safeName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// patchSpec patches a workload's spec. It is empty where an operator would undo the patch.
func (a *app) patchSpec(body string) string {
	switch w := a.workload; {
	case w == nil || body == "":
		return ""
	case w.Kind == snapshot.KindCronJob:
		return patch(a.subject, under("spec.jobTemplate.spec", body))
	case w.Owner == nil:
		return patch(a.subject, under("spec", body))
	case w.Owner.Kind == snapshot.KindCronJob:
		return patch(subject{a.namespace, *w.Owner}, under("spec.jobTemplate.spec", body))
	}
	return ""
}

// patchPod is empty where the restart that it causes may lose data.
func (a *app) patchPod(body string) string {
	if a.restartLosesData() {
		return ""
	}
	return a.patchSpec(under("template.spec", body))
}

func (a *app) patchContainer(name, body string, podFields ...string) string {
	return a.patchContainers([]string{name}, body, podFields...)
}

// patchContainers leaves out a container that was injected, and so is not in the template.
func (a *app) patchContainers(names []string, body string, podFields ...string) string {
	if a.workload == nil || a.workload.Template == nil {
		return ""
	}
	list := func(key string, containers []corev1.Container) (items string) {
		for _, c := range containers {
			if slices.Contains(names, c.Name) {
				items += "- name: " + scalar(c.Name) + "\n" + indent(body)
			}
		}
		if items == "" {
			return ""
		}
		return key + ":\n" + items
	}
	spec := a.workload.Template.Spec
	both := list("containers", spec.Containers) + list("initContainers", spec.InitContainers)
	if both == "" {
		return ""
	}
	return a.patchPod(both + strings.Join(podFields, ""))
}

// selector picks the workload's own pods, whatever their revision.
func (a *app) selector() string {
	labels := a.labels
	if w := a.workload; w != nil && w.Selector != nil && len(w.Selector.MatchLabels) > 0 {
		labels = w.Selector.MatchLabels
	} else if w != nil && w.Template != nil {
		labels = w.Template.Labels
	}
	var lines strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		// From Kubernetes 1.35, a pod gets these from its node.
		if key != corev1.LabelTopologyZone && key != corev1.LabelTopologyRegion {
			lines.WriteString(scalar(key) + ": " + scalar(labels[key]) + "\n")
		}
	}
	return under("matchLabels", lines.String())
}

// under nests lines of YAML below a dotted path.
func under(path, body string) string {
	if body == "" {
		return ""
	}
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		body = key + ":\n" + indent(body)
	}
	return body
}

func indent(body string) string {
	return "  " + strings.ReplaceAll(strings.TrimSuffix(body, "\n"), "\n", "\n  ") + "\n"
}

var plainScalar = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)

// scalar keeps a string a string in YAML.
func scalar(text string) string {
	keywords := []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
	if plainScalar.MatchString(text) && !slices.Contains(keywords, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

// field writes an API value, for a patch that must repeat a list because it replaces all of it.
func field[T any](name string, value T) string {
	encoded, _ := yaml.Marshal(map[string]T{name: value}) // API types always encode
	return string(encoded)
}
