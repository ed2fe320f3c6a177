// Package check says whether a cluster, or a set of manifests, is ready for spot
// nodes. Package lint has the findings; here they are located, waived, compared
// with a baseline and summed up as a migration plan.
package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/lint"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/cluster/nodepool"
	"github.com/spotchaos/spotchaos/internal/cluster/platform"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

// Options are the user's choices.
type Options struct {
	// Cloud is detected if it is the zero value. Pools are those that flags describe.
	Cloud      provider.Cloud
	Pools      []nodepool.Pool
	Namespaces []string
	// WithShield assumes a shield for all namespaces.
	WithShield bool
	// Discount is the share of the on-demand price that spot saves, in percent.
	Discount float64
	Waivers  []Waiver
	Baseline Baseline
	// FailOn is the least that fails the check. FailOnWorse also fails it for a status that is worse than the baseline's.
	FailOn      Threshold
	FailOnWorse bool
	// Moves asks for each workload's Move, and Profiles for its Profile and Fixed.
	Moves, Profiles bool
	// MoveTo names the spot pool that the moves aim at. assumesTarget is set if the input has no pool to hold it against.
	MoveTo        string
	assumesTarget bool
	// NoPatches is for a caller that does not show the patches.
	NoPatches bool
	printOnly bool
	// Unfixed holds the findings that `fix` leaves in the files, if that is known.
	Unfixed sets.Set[lint.FindingID]
	// Now decides which waivers have expired.
	Now time.Time
}

// Platform is what the options say about the platform.
func (o Options) Platform() platform.Flags {
	flags := platform.Flags{Cloud: o.Cloud, Pools: o.Pools, WithShield: o.WithShield}
	if o.assumesTarget {
		flags.SpotPool = o.MoveTo
	}
	return flags
}

// Result is what a check found. Other commands build on it, and Report is what users see of it.
type Result struct {
	// Provider is empty where it is not known. Platform is that of the first environment whose cloud is known.
	Provider string
	Platform platform.Answer
	Plan     []Group
	// Workloads are in the order of the plan: by status, and within each by what they save.
	Workloads []Workload
	// Findings has the most serious first.
	Findings   []Finding
	NotChecked []Object
	// WhyNothingChecked is empty if something was.
	WhyNothingChecked string
}

// Object names an object, and where it was read.
type Object struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	File      string `json:"file,omitempty"`
	Line      int    `json:"line,omitempty"`
	// Environment is the overlay, cluster folder or release that it belongs to.
	Environment string `json:"environment,omitempty"`
}

// Workload is what a check knows of one workload.
type Workload struct {
	WorkloadEntry
	UID types.UID
	// HeldBy has the findings that keep a fixable workload from moving.
	HeldBy []Hold
	// Move is the patch that moves it to spot nodes. It is nil while a finding holds it back.
	Move           *patch.Patch
	Profile, Fixed *lint.Profile
	// savesNothing is set for a workload that is pinned or advised off spot, and for a placeholder.
	savesNothing bool
	// Stays is set if the plan has it on on-demand nodes, and Pinned if it asks for those itself.
	Stays, Pinned bool
	// WhyNotMoved, Untolerated and PoolChoices are those of its lint.Assessment.
	WhyNotMoved string
	Untolerated []corev1.Taint
	PoolChoices []string
	// PinnedByMove is set if `fix --move` writes the rule that keeps it on on-demand nodes.
	PinnedByMove bool
	// WhyServiceUnknown is set if clients seem to reach it through a Service that is not in the input. It needs Profiles.
	WhyServiceUnknown string
}

// Pool is a pool in which a workload can run.
type Pool struct {
	Name   string          `json:"name"`
	Spot   bool            `json:"spot"`
	Source platform.Source `json:"source"`
}

// Unprotected reports whether the plan has the workload on on-demand nodes, although nothing keeps it there, and
// `fix --move` would not either.
func (w Workload) Unprotected() bool {
	return w.Stays && !w.Pinned && !w.PinnedByMove && slices.ContainsFunc(w.Pools, func(p Pool) bool { return p.Spot })
}

// Finding is a rule's finding, with the object that it is about and the patch that fixes it.
type Finding struct {
	result.Finding
	Object types.UID
	Patch  *patch.Patch
	// hasPatch also holds for one that NoPatches has left out.
	hasPatch bool
}

// Assess checks each environment.
func Assess(options Options, inputs ...*manifest.Set) *Result {
	r := &Result{NotChecked: []Object{}}
	used, checked := sets.New[*Waiver](), false
	for _, input := range inputs {
		checked = r.add(input, options, used) || checked
	}
	if len(inputs) > 1 {
		r.dropRepeats()
	}
	r.Findings = append(r.Findings, unusedWaivers(options, used)...)
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return rule.SeverityOrder(a.Severity) - rule.SeverityOrder(b.Severity)
	})
	r.plan(options.Discount / 100)
	if !checked {
		r.WhyNothingChecked = r.whyNothingChecked(options.Namespaces)
	}
	return r
}

// add checks one cluster's objects, and reports whether there was anything to check.
func (r *Result) add(input *manifest.Set, options Options, used sets.Set[*Waiver]) (checked bool) {
	index := snapshot.NewIndex(input.Cluster)
	model := platform.Of(index, options.Platform())
	if r.Provider == "" {
		r.Provider, r.Platform = model.Cloud.Name, model.Answer()
	}
	assessments, observations := lint.Check(lint.Input{
		Index: index, Platform: model, Namespaces: options.Namespaces, Moves: options.Moves, MoveTo: options.MoveTo,
		Profiles: options.Profiles, NoPatches: options.NoPatches, Unfixed: options.Unfixed, PrintOnly: options.printOnly,
	})
	waivers, faults := newWaiverSet(options.Waivers, assessments, options.Now)
	r.Findings = slices.Grow(r.Findings, len(observations)+len(faults)+len(input.Warnings))
	r.Workloads = slices.Grow(r.Workloads, len(assessments))
	reasons, holds := map[types.UID][]string{}, map[types.UID][]*lint.Finding{}
	for _, o := range slices.Concat(observations, faults, lists.Map(input.Warnings, doubt)) {
		if o.Decides {
			reasons[o.Object] = append(reasons[o.Object], o.Rule)
		}
		if o.File == "" {
			o.File, o.Line = locate(input, o.Object)
		}
		o.Environment = input.Sources[o.Object].Environment
		used.Insert(waivers.apply(o)...)
		if o.HoldsMove {
			holds[o.Object] = append(holds[o.Object], o)
		}
		r.Findings = append(r.Findings, Finding{Finding: o.Finding, Object: o.Object, Patch: o.Patch, hasPatch: o.HasPatch})
	}
	before, assessed := len(r.Workloads), map[types.UID]bool{}
	for _, a := range assessments {
		assessed[a.Ref.UID] = true
		heldBy := holdMove(&a, holds[a.Ref.UID])
		mayNotMove := a.Status == rule.Unsuitable || a.Status == rule.Unknown
		keptOff := a.PinnedOffSpot || a.AdvisedOffSpot
		r.Workloads = append(r.Workloads, Workload{
			WorkloadEntry: WorkloadEntry{
				Object: objectOf(input, a.Namespace, a.Ref), Spot: a.Status, Reasons: append([]string{}, reasons[a.Ref.UID]...),
				Pods: a.Pods, PodsOnSpot: a.OnSpot, AddedPods: a.AddedPods, Demand: demandOf(&a.CPU, &a.Memory),
				Pools:    lists.Map(a.Pools, func(p *platform.Pool) Pool { return Pool{p.Name, p.Spot, p.Source} }),
				Shielded: a.Shielded, needsShield: a.NeedsShield && !mayNotMove && !keptOff,
			},
			UID: a.Ref.UID, Profile: a.Profile, Fixed: a.Fixed, WhyServiceUnknown: whyServiceUnknown(input, a),
			Move: a.Move, HeldBy: heldBy, WhyNotMoved: a.WhyNotMoved, PoolChoices: a.PoolChoices, Untolerated: a.Untolerated,
			Pinned: a.PinnedOffSpot, PinnedByMove: a.PinnedByMove,
			Stays:        (mayNotMove || keptOff) && !a.RequiresSpot,
			savesNothing: keptOff || a.Placeholder,
		})
	}
	r.listUnknownKinds(input, options.Namespaces, assessed)
	return checkedSomething(input.Cluster, assessments, len(r.Workloads) > before || len(options.Namespaces) > 0)
}

func whyServiceUnknown(input *manifest.Set, a lint.Assessment) string {
	switch {
	case a.Profile == nil, len(a.Profile.SelectedBy) > 0, input.ShowsAllPods():
		return ""
	case input.CanaryTargets.Has(a.Ref.UID):
		return "A Canary of Flagger creates its Services, so they are not in the input. Use the live cluster."
	case a.Profile.Listens:
		return "It has a port, but no Service in the input selects it. Add its Service, or use the live cluster. " +
			"If it has no clients, annotate it spotchaos.io/role: worker."
	}
	return ""
}

// dropRepeats keeps once what all environments share.
func (r *Result) dropRepeats() {
	r.Workloads = firstOfEach(r.Workloads, func(w Workload) Object { return w.Object })
	r.NotChecked = firstOfEach(r.NotChecked, func(o Object) Object { return o })
	r.Findings = firstOfEach(r.Findings, func(f Finding) string { return identity(f.Finding, f.Environment) + f.Message })
}

func firstOfEach[T any, K comparable](items []T, keyOf func(T) K) []T {
	seen := sets.New[K]()
	return slices.DeleteFunc(items, func(item T) bool {
		defer seen.Insert(keyOf(item))
		return seen.Has(keyOf(item))
	})
}

// checkedSomething also holds for input with only ComputeClasses or NodePools, which are worth checking by themselves.
func checkedSomething(cluster *snapshot.Cluster, assessments []lint.Assessment, aboutWorkloads bool) bool {
	if aboutWorkloads {
		return slices.ContainsFunc(assessments, func(a lint.Assessment) bool { return a.Checked })
	}
	return len(cluster.CustomsOf(snapshot.KindComputeClass))+len(cluster.CustomsOf(snapshot.KindNodePool)) > 0
}

func (r *Result) whyNothingChecked(namespaces []string) string {
	switch {
	case len(r.Workloads) > 0:
		return "Nothing was checked, because no workload in the input has a pod template. " +
			"For a release of Flux or Argo CD, provide its chart with --chart-dir or --fetch-charts, " +
			"or check the cluster in which it runs."
	case len(namespaces) > 0:
		return "Nothing was checked, because there is no workload in namespace " + strings.Join(namespaces, " or ") + "."
	}
	return "Nothing was checked, because the input holds no workload."
}

func doubt(warning manifest.Problem) *lint.Finding {
	return &lint.Finding{Finding: result.Finding{
		Rule: rule.DoubtfulInput.Name, Severity: rule.DoubtfulInput.Severity, Message: warning.Message,
		File: warning.File, Line: warning.Line,
		Fix: cmp.Or(warning.Advice, "Correct the file, or leave it out."),
	}}
}

func DemandOf(requests corev1.ResourceList) Demand {
	return demandOf(requests.Cpu(), requests.Memory())
}

func demandOf(cpu, memory *resource.Quantity) Demand {
	return Demand{CPUCores: cpu.AsApproximateFloat64(), MemoryGiB: memory.AsApproximateFloat64() / (1 << 30)}
}

func locate(input *manifest.Set, object types.UID) (file string, line int) {
	source := input.Sources[object]
	if source.File == manifest.StdinName && source.Template != "" {
		return source.Template, 0 // the line would be one of the rendered stream
	}
	return source.File, source.Line
}

func objectOf(input *manifest.Set, namespace string, ref snapshot.Ref) Object {
	o := Object{Namespace: namespace, Kind: ref.Kind, Name: ref.Name, Environment: input.Sources[ref.UID].Environment}
	o.File, o.Line = locate(input, ref.UID)
	return o
}

// listUnknownKinds counts an object as a workload too, unless its kind is known to make no pods.
func (r *Result) listUnknownKinds(input *manifest.Set, namespaces []string, assessed map[types.UID]bool) {
	for _, custom := range input.Cluster.Customs.Sorted() {
		if custom.Known() ||
			(len(namespaces) > 0 && !slices.Contains(namespaces, cmp.Or(custom.Namespace, corev1.NamespaceDefault))) {
			continue
		}
		object := objectOf(input, custom.Namespace, snapshot.Ref{Kind: custom.Kind, Name: custom.Name, UID: custom.UID})
		r.NotChecked = append(r.NotChecked, object)
		if !assessed[custom.UID] && custom.MayMakePods() {
			r.Workloads = append(r.Workloads, Workload{WorkloadEntry: WorkloadEntry{
				Object: object, Spot: rule.Unknown, Reasons: []string{rule.NotChecked.Name}, Pools: []Pool{},
			}})
		}
	}
}
