// Package patch describes a fix as a change to one Kubernetes object.
package patch

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/spotchaos/spotchaos/internal/yaml/yamledit"
	"github.com/spotchaos/spotchaos/internal/yaml/yamltree"
)

// Patch is a strategic merge patch of one object, or a new object.
type Patch struct {
	Target Target
	// Create is set if the object does not exist yet.
	Create bool
	// Fields is everything below the object's metadata.
	Fields Fields
	Use    Use
}

// Use says when `spotchaos fix` may apply a patch.
type Use int

const (
	// Suggested patches need a decision by a person.
	Suggested Use = iota
	// Automatic patches are always applied.
	Automatic
	// Move patches choose between spot and on-demand nodes, and are applied if the user asks for the move.
	Move
)

// For sets the patch's use. A nil patch stays nil.
func (p *Patch) For(use Use) *Patch {
	if p != nil {
		p.Use = use
	}
	return p
}

// AffectsPlacement reports whether the patch changes how many pods there are, or which nodes they may get or prefer.
func (p *Patch) AffectsPlacement() bool { return slices.ContainsFunc(p.Fields, setsPlacement) }

var placementKeys = []string{
	"replicas", "minReplicas", "affinity", "nodeSelector", "nodeName", "tolerations", "topologySpreadConstraints",
}

func setsPlacement(field *yamltree.Tree) bool {
	return slices.Contains(placementKeys, field.Key) || slices.ContainsFunc(field.Fields(), setsPlacement)
}

// Target names an object.
type Target struct{ Kind, Namespace, Name string }

// apiVersions holds the kinds that can be patched.
var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "ReplicaSet": "apps/v1", "DaemonSet": "apps/v1",
	"ReplicationController": "v1", "ResourceQuota": "v1", "Job": "batch/v1", "CronJob": "batch/v1",
	"PodDisruptionBudget": "policy/v1", "HorizontalPodAutoscaler": "autoscaling/v2",
	"ComputeClass":                   "cloud.google.com/v1",
	"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
	"MutatingWebhookConfiguration":   "admissionregistration.k8s.io/v1",
}

// Of returns nil if there is nothing to change, or for an unknown kind. It also returns nil for a name that no cluster
// would accept, because users paste the name into a shell.
func Of(target Target, fields ...Fields) *Patch {
	all := slices.Concat(fields...)
	validNames := IsValidName(target.Name) && (target.Namespace == "" || IsValidName(target.Namespace))
	if len(all) == 0 || apiVersions[target.Kind] == "" || !validNames {
		return nil
	}
	return &Patch{Target: target, Fields: all}
}

// NewObject is like Of, for an object that does not exist yet.
func NewObject(target Target, fields ...Fields) *Patch {
	p := Of(target, fields...)
	if p != nil {
		p.Create = true
	}
	return p
}

// IsValidName reports whether a cluster would accept an object with this name.
func IsValidName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// Tree returns a copy of the patch, with its apiVersion, kind and metadata.
func (p *Patch) Tree() *yamltree.Tree { return p.object().As("") }

func (p *Patch) object() *yamltree.Tree {
	metadata := Set("name", p.Target.Name)
	if p.Target.Namespace != "" {
		metadata = append(metadata, Set("namespace", p.Target.Namespace)...)
	}
	return slices.Concat(
		Set("apiVersion", apiVersions[p.Target.Kind]), Set("kind", p.Target.Kind), Under("metadata", metadata), p.Fields,
	).mapping()
}

// YAML is the patch under a comment with the command that applies it. It is empty for a nil patch.
func (p *Patch) YAML() string {
	if p == nil {
		return ""
	}
	return "# " + p.command() + "\n" + yamledit.Format(p.object())
}

func (p *Patch) command() string {
	t := p.Target
	switch {
	case p.Create:
		return "kubectl apply -f fix.yaml"
	case t.Kind == "Job": // Its template and policy cannot be changed, so it is created again.
		return "kubectl patch --local -f job.yaml --patch-file fix.yaml -o yaml | kubectl replace --force -f -"
	case t.Kind == "ComputeClass": // A custom resource does not support strategic merge.
		return "kubectl patch computeclass " + t.Name + " --type merge --patch-file fix.yaml"
	}
	command := "kubectl patch " + strings.ToLower(t.Kind) + " " + t.Name
	if t.Namespace != "" {
		command += " -n " + t.Namespace
	}
	return command + " --patch-file fix.yaml"
}
