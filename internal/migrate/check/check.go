// Package check says whether a cluster, or a set of manifests, is ready for spot
// nodes. Package rule has the findings; here they are located, waived, compared
// with a baseline and summed up as a migration plan.
package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
)

// Options are the user's choices.
type Options struct {
	// Cloud is detected if it is the zero value.
	Cloud      provider.Cloud
	Namespaces []string
	// Discount is the share of the on-demand price that spot saves, in percent.
	Discount float64
	Waivers  []Waiver
	Baseline Baseline
	// Now decides which waivers have expired.
	Now time.Time
}

// Report is the JSON that "spotchaos check -o json" prints, and that a baseline is.
type Report struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Verdict is fail if an error is neither waived nor in the baseline, and inconclusive if nothing could be checked.
	Verdict result.Verdict `json:"verdict"`
	// Reason says why the verdict is inconclusive.
	Reason string `json:"reason,omitempty"`
	// Provider is empty where it is not known.
	Provider        string  `json:"provider"`
	DiscountPercent float64 `json:"discountPercent"`
	Plan            []Group `json:"plan"`
	// Workloads are in the order of the plan: by status, and within each by what they save.
	Workloads  []Workload `json:"workloads"`
	Findings   []Finding  `json:"findings"`
	NotChecked []Object   `json:"notChecked"`
}

const reportKind = "Check"

// Object names an object, and where it was read.
type Object struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	File      string `json:"file,omitempty"`
	Line      int    `json:"line,omitempty"`
}

// Workload is one workload's place in the plan.
type Workload struct {
	Object
	Spot rule.Status `json:"spot"`
	// Reasons names the rules that keep it from being ready.
	Reasons    []string `json:"reasons"`
	Pods       int      `json:"pods"`
	PodsOnSpot int      `json:"podsOnSpot"`
	Demand
	// SavingPercent is the share of the whole cost that moving its other pods to spot would save.
	SavingPercent float64 `json:"savingPercent"`
	// savesNothing is set for a workload that is pinned off spot, and for a placeholder.
	savesNothing bool
}

// Finding is a rule's finding, and whether it was known before.
type Finding struct {
	result.Finding
	Baseline bool `json:"baseline,omitempty"`
}

// Fails reports whether the finding fails the check.
func (f Finding) Fails() bool { return f.Severity == result.Error && !f.Baseline }

// Run checks what was read.
func Run(input *manifest.Set, options Options) *Report {
	cloud := options.Cloud
	if cloud.Name == "" {
		cloud = detectCloud(input.Cluster)
	}
	assessments, observations := rule.Check(rule.CheckInput{
		Index: snapshot.NewIndex(input.Cluster), Cloud: cloud, Namespaces: options.Namespaces,
	})
	r := &Report{
		APIVersion: result.APIVersion, Kind: reportKind, Verdict: result.Pass, Provider: cloud.Name,
		DiscountPercent: options.Discount,
		Workloads:       []Workload{}, Findings: []Finding{}, NotChecked: []Object{},
	}

	waivers, faults := newWaiverSet(options.Waivers, assessments, options.Now)
	reasons := map[types.UID][]string{}
	for _, o := range slices.Concat(observations, faults, lists.Map(input.Warnings, doubt)) {
		if o.Decides {
			reasons[o.Object] = append(reasons[o.Object], o.Rule)
		}
		if o.File == "" {
			o.File, o.Line = locate(input, o.Object)
		}
		waivers.apply(&o)
		r.Findings = append(r.Findings, Finding{Finding: o.Finding})
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return rule.SeverityOrder(a.Severity) - rule.SeverityOrder(b.Severity)
	})
	for i, f := range r.Findings {
		if r.Findings[i].Baseline = options.Baseline.holds(f.Finding); r.Findings[i].Fails() {
			r.Verdict = result.Fail
		}
	}

	assessed := map[types.UID]bool{}
	for _, a := range assessments {
		assessed[a.Ref.UID] = true
		r.Workloads = append(r.Workloads, Workload{
			Object: objectOf(input, a.Namespace, a.Ref), Spot: a.Status, Reasons: append([]string{}, reasons[a.Ref.UID]...),
			Pods: a.Pods, PodsOnSpot: a.OnSpot, Demand: demandOf(a.Requests), savesNothing: a.PinnedOffSpot || a.Placeholder,
		})
	}
	r.listUnknownKinds(input, options.Namespaces, assessed)
	r.plan()
	if r.Verdict == result.Pass && !r.checkedSomething(input.Cluster, assessments, options.Namespaces) {
		r.Verdict, r.Reason = result.Inconclusive, r.whyNothingChecked(options.Namespaces)
	}
	return r
}

// checkedSomething also holds for input with only ComputeClasses or NodePools, which are worth checking by themselves.
func (r *Report) checkedSomething(cluster *snapshot.Cluster, assessments []rule.Assessment, namespaces []string) bool {
	if len(r.Workloads) > 0 || len(namespaces) > 0 {
		return slices.ContainsFunc(assessments, func(a rule.Assessment) bool { return a.Checked })
	}
	return len(cluster.CustomsOf(snapshot.KindComputeClass))+len(cluster.CustomsOf(snapshot.KindNodePool)) > 0
}

func (r *Report) whyNothingChecked(namespaces []string) string {
	switch {
	case len(r.Workloads) > 0:
		return "Nothing was checked, because no workload in the input has a pod template. " +
			"Render the release first, as in `helm template NAME CHART | spotchaos check -f -`, or check the cluster in " +
			"which it runs."
	case len(namespaces) > 0:
		return "Nothing was checked, because there is no workload in namespace " + strings.Join(namespaces, " or ") + "."
	}
	return "Nothing was checked, because the input holds no workload."
}

func doubt(warning manifest.Problem) rule.CheckFinding {
	return rule.CheckFinding{Finding: result.Finding{
		Rule: rule.DoubtfulInput.Name, Severity: rule.DoubtfulInput.Severity, Message: warning.Message,
		File: warning.File, Line: warning.Line,
		Fix: "Correct the file, or leave it out.",
	}}
}

func demandOf(requests corev1.ResourceList) Demand {
	return Demand{
		CPUCores: requests.Cpu().AsApproximateFloat64(), MemoryGiB: requests.Memory().AsApproximateFloat64() / (1 << 30),
	}
}

func locate(input *manifest.Set, object types.UID) (file string, line int) {
	source := input.Sources[object]
	if source.File == manifest.StdinName && source.Template != "" {
		return source.Template, 0 // the line would be one of the rendered stream
	}
	return source.File, source.Line
}

func objectOf(input *manifest.Set, namespace string, ref snapshot.Ref) Object {
	o := Object{Namespace: namespace, Kind: ref.Kind, Name: ref.Name}
	o.File, o.Line = locate(input, ref.UID)
	return o
}

// listUnknownKinds counts an object as a workload too, unless its kind is known to make no pods.
func (r *Report) listUnknownKinds(input *manifest.Set, namespaces []string, assessed map[types.UID]bool) {
	for _, custom := range input.Cluster.Customs.Sorted() {
		if custom.Known() ||
			(len(namespaces) > 0 && !slices.Contains(namespaces, cmp.Or(custom.Namespace, corev1.NamespaceDefault))) {
			continue
		}
		object := objectOf(input, custom.Namespace, snapshot.Ref{Kind: custom.Kind, Name: custom.Name, UID: custom.UID})
		r.NotChecked = append(r.NotChecked, object)
		if !assessed[custom.UID] && custom.MayMakePods() {
			r.Workloads = append(r.Workloads, Workload{
				Object: object, Spot: rule.Unknown, Reasons: []string{rule.NotChecked.Name},
			})
		}
	}
}
