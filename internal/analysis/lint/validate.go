package lint

import (
	"cmp"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/analysis/workload"
	"github.com/spotchaos/spotchaos/internal/cluster/placement"
	"github.com/spotchaos/spotchaos/internal/cluster/platform"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// inDrill lets the checks judge a workload of a run. It assumes the longest notice, so that a patch for
// one cloud is not refused for the sake of another.
func inDrill(a *workload.App) *candidate {
	return &candidate{a, &checkContext{cluster: a.Index, platform: longestNotice(), cloud: longestNotice().Cloud}}
}

var longestNotice = sync.OnceValue(func() *platform.Model {
	cloud := slices.MaxFunc(provider.Clouds, func(a, b provider.Cloud) int { return cmp.Compare(a.Notice, b.Notice) })
	return platform.Of(snapshot.NewIndex(snapshot.New()), platform.Flags{Cloud: cloud})
})

// ValidatePatch holds the patch of a drill's finding to the rules about manifests.
func ValidatePatch(f *rule.Finding, a *workload.App) { inDrill(a).validatePatch(f) }

// validatePatch applies a finding's patch to a copy of the workload, and returns that. If the result is not valid, it
// returns nil, and the finding keeps its advice and says why it has no patch.
func (c *candidate) validatePatch(f *rule.Finding) (after *candidate) {
	if f.Fix.Patch == nil || !c.isChangedBy(f.Fix.Patch) {
		return nil
	}
	var why string
	after, err := c.patched(f.Fix.Patch)
	if err != nil {
		why = "it could not be applied: " + err.Error()
	} else {
		why = cmp.Or(c.whyUnschedulable(after), c.whyNotFixed(f, after))
	}
	if why != "" {
		f.Fix.Text += " There is no patch, because " + why + "."
		f.Fix.Patch = nil
		return nil
	}
	return after
}

// commonWarnings holds rules that most workloads break, and that are never an error for pods that have yet to start.
// To ask them after every patch would be slow, because each builds a patch of its own.
var commonWarnings = []*rule.Rule{rule.NoReadiness, rule.NoPreStop, rule.BudgetMissing, rule.ReplicasTogether}

func (c *candidate) whyNotFixed(f *rule.Finding, after *candidate) string {
	for _, r := range workloadRules {
		if r != f.Rule && slices.Contains(commonWarnings, r) {
			continue
		}
		switch again := after.check(r); {
		case again == nil:
		case !again.AlsoOnDemand && after.avoidsSpot(): // What stays off spot nodes does not have to survive them.
		case again.Rule == f.Rule && again.Message == f.Message && again.Severity == f.Severity:
			return "that change alone would not end the problem"
		case again.Severity == result.Error:
			if old := c.rolledOut(*c.App).check(again.Rule); old == nil || old.Severity != result.Error {
				return "that change would cause the error " + again.Rule.Name
			}
		}
	}
	return ""
}

func (c *candidate) whyUnschedulable(after *candidate) string {
	if why := after.whyNotApart(); why != "" && (c.whyNotApart() == "" || c.Pin() != after.Pin()) {
		return "its pods must then be on different nodes, and cannot: " + why
	}
	// An autoscaler can create nodes that are unlike those of today.
	if len(c.Index.CustomsOf(snapshot.KindNodePool)) > 0 {
		return ""
	}
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		needed := 1
		if hard, _ := after.KeptApart(key); hard {
			needed = after.Replicas
		}
		switch left := after.admittingDomains(key, needed); {
		case left == needed || left >= c.admittingDomains(key, needed):
		case left == 0:
			return "no node of the cluster could then run its pods"
		default:
			return "too few nodes could then run its pods, which must be spread"
		}
	}
	return ""
}

// admittingDomains counts, up to most, the values of a topology label among the nodes that could run the pods.
func (c *candidate) admittingDomains(key string, most int) int {
	domains := sets.New[string]()
	for _, node := range c.Index.Nodes {
		if domains.Len() == most {
			break
		}
		lasting := &snapshot.Node{Meta: node.Meta, Taints: slices.DeleteFunc(slices.Clone(node.Taints), provider.IsTemporary)}
		if placement.Admits(lasting, &c.Spec.PodSpec) {
			domains.Insert(node.Labels[key])
		}
	}
	return domains.Len()
}

// whyNotApart is empty unless the pods must be both apart and together.
func (c *candidate) whyNotApart() string {
	if hard, _ := c.KeptApart(corev1.LabelHostname); hard && (c.Replicas > 1 || c.HPA != nil) {
		return c.WhyOneNode()
	}
	return ""
}

// isChangedBy is false if the patch is for an object such as a webhook or a quota.
func (c *candidate) isChangedBy(p *patch.Patch) bool {
	if p.Target.Kind == rule.KindPDB || p.Target.Kind == rule.KindHPA {
		return true
	}
	isOwn := p.Target == c.Target() || p.Target.Kind == snapshot.KindCronJob
	return isOwn && c.Workload != nil && c.Workload.Template != nil
}

// patched changes only copies, because snapshots share their parts.
func (c *candidate) patched(p *patch.Patch) (after *candidate, err error) {
	a := *c.App
	switch p.Target.Kind {
	case rule.KindPDB:
		err = applyToPDB(&a, p)
	case rule.KindHPA:
		err = applyToHPA(&a, p)
	default:
		err = applyToWorkload(&a, p)
	}
	return c.rolledOut(a), err
}

// rolledOut is a changed workload, after the rollout that replaces its pods.
func (c *candidate) rolledOut(a workload.App) *candidate {
	a.Ref.UID = ""
	context := *c.checkContext
	context.expected = map[types.UID]int{}
	for _, pdb := range a.PDBs {
		context.expected[pdb.UID] = max(c.expected[pdb.UID]-c.Replicas, 0) + a.Replicas
	}
	return &candidate{&a, &context}
}

func applyToPDB(a *workload.App, p *patch.Patch) (err error) {
	isTarget := func(pdb *snapshot.PDB) bool { return pdb.Name == p.Target.Name }
	pdb := &snapshot.PDB{Meta: snapshot.Meta{Name: p.Target.Name}}
	if i := slices.IndexFunc(a.PDBs, isTarget); i >= 0 {
		pdb.Meta, pdb.Spec = a.PDBs[i].Meta, a.PDBs[i].Spec
	}
	a.PDBs = append(slices.DeleteFunc(slices.Clone(a.PDBs), isTarget), pdb)
	pdb.Spec, err = patch.ApplyToSpec(p, pdb.Spec)
	return err
}

func applyToHPA(a *workload.App, p *patch.Patch) error {
	type limits struct {
		Min int32 `json:"minReplicas"`
		Max int32 `json:"maxReplicas"`
	}
	hpa := *a.HPA
	patched, err := patch.ApplyToSpec(p, limits{hpa.Min, hpa.Max})
	hpa.Min, hpa.Max = patched.Min, patched.Max
	a.HPA, a.Replicas = &hpa, int(hpa.Min)
	return err
}

// workloadSpec is what the checks read of the spec of any kind of workload.
type workloadSpec struct {
	Replicas         *int32                    `json:"replicas,omitempty"`
	PodFailurePolicy *batchv1.PodFailurePolicy `json:"podFailurePolicy,omitempty"`
	Template         podTemplate               `json:"template"`
}

type podTemplate struct {
	Spec corev1.PodSpec `json:"spec"`
}

func applyToWorkload(a *workload.App, p *patch.Patch) error {
	w, template, spec := *a.Workload, *a.Workload.Template, *a.Spec
	spec.NodeName = template.Node
	patched, err := patch.ApplyToSpec(p, workloadSpec{Template: podTemplate{spec.PodSpec}})
	if patched.Replicas != nil {
		w.Replicas, a.Replicas = patched.Replicas, int(*patched.Replicas)
	}
	if patched.PodFailurePolicy != nil {
		job := *w.Job
		job.FailurePolicy, w.Job = patched.PodFailurePolicy, &job
	}
	spec.PodSpec = patched.Template.Spec
	template.Node, spec.NodeName = spec.NodeName, a.Spec.NodeName
	template.Spec, w.Template = snapshot.SpecRef{Spec: &spec}, &template
	a.Workload, a.Spec = &w, &spec
	return err
}
