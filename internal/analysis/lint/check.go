package lint

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/platform"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

// Input is what `check` is asked about.
type Input struct {
	Index *snapshot.Index
	// Platform is read from the Index if it is nil.
	Platform *platform.Model
	// MoveTo names the spot pool that the moves aim at. It may be empty.
	MoveTo string
	// Namespaces, if any, narrow the workloads. Findings about the whole cluster remain.
	Namespaces []string
	// Moves asks for each Assessment's Move, and Profiles for its Profile and Fixed.
	Moves, Profiles bool
	// NoPatches leaves out the patches that the plan does not depend on, because validating them takes long.
	NoPatches bool
	// PrintOnly leaves out each Finding's Patch, which needs ten times the memory of its YAML.
	PrintOnly bool
	// Unfixed holds the findings that `fix` is known to leave in the files. Fixed does not count on their patches.
	Unfixed sets.Set[FindingID]
}

// FindingID names what one rule says about one object.
type FindingID struct {
	Object types.UID
	Rule   string
}

func (in Input) leavesUnfixed(object types.UID, r *rule.Rule) bool {
	return in.Unfixed.Has(FindingID{object, r.Name})
}

// Finding is a finding, and the object that it is about.
type Finding struct {
	result.Finding
	Object types.UID
	// Decides is set if the finding keeps its workload from being ready.
	Decides bool
	// HoldsMove is set if the workload must not move with it, and Automatic if its fix needs no decision.
	HoldsMove, Automatic bool
	// Patch is the fix, if that is a change to one object.
	Patch *patch.Patch
	// HasPatch also holds for one that NoPatches has left out.
	HasPatch bool

	rule    *rule.Rule
	effects fixEffects
}

// Check assesses every workload, in name order, and gives the findings the most serious first.
func Check(input Input) ([]Assessment, []*Finding) {
	s := newCheckContext(input)
	findings, statuses := s.review(input)
	slices.SortStableFunc(findings, func(a, b *Finding) int {
		return cmp.Or(rule.SeverityOrder(a.Severity)-rule.SeverityOrder(b.Severity), rule.Compare(a.rule, b.rule))
	})
	effects := map[types.UID]fixEffects{}
	for _, f := range findings {
		effects[f.Object] = effects[f.Object].and(f.effects)
	}
	return lists.MapInParallel(s.candidates, func(c *candidate) Assessment {
		return c.assess(input, cmp.Or(statuses[c.Ref.UID], rule.Ready), effects[c.Ref.UID])
	}), findings
}

// review gives the findings that matter, and the status of each object that has any. It finishes with one workload
// before it begins the next, so that a large input is not in memory with all of its patches.
func (s *checkContext) review(input Input) ([]*Finding, map[types.UID]rule.Status) {
	ofCluster, statuses := s.withStatuses(s.clusterFindings()), map[types.UID]rule.Status{}
	for _, f := range ofCluster {
		statuses[f.About.Ref.UID] = worse(statuses[f.About.Ref.UID], f.Status)
	}
	validated := func(f rule.Finding) *Finding { return s.validated(input, &f) }
	type reviewed struct {
		status   rule.Status
		findings []*Finding
	}
	workloads := lists.MapInParallel(s.candidates, func(c *candidate) reviewed {
		own, status := s.withStatuses(c.findings()), statuses[c.Ref.UID]
		for _, f := range own {
			status = worse(status, f.Status)
		}
		own = slices.DeleteFunc(own, func(f rule.Finding) bool { return !c.matters(f, status) })
		return reviewed{status, lists.Map(own, validated)}
	})
	for i, c := range s.candidates {
		statuses[c.Ref.UID] = workloads[i].status
	}
	ofCluster = slices.DeleteFunc(ofCluster, func(f rule.Finding) bool {
		c := s.byUID[f.About.Ref.UID]
		return c != nil && !c.matters(f, statuses[c.Ref.UID])
	})
	all := append([]reviewed{{findings: lists.MapInParallel(ofCluster, validated)}}, workloads...)
	return slices.Concat(lists.Map(all, func(r reviewed) []*Finding { return r.findings })...), statuses
}

func worse(a, b rule.Status) rule.Status {
	if slices.Index(rule.Statuses, b) > slices.Index(rule.Statuses, a) {
		return b
	}
	return a
}

// withStatuses gives each finding its status. It drops those of a placeholder pod, which exists to be preempted.
func (s *checkContext) withStatuses(findings []rule.Finding) []rule.Finding {
	for i, f := range findings {
		if f.Status == "" && f.Severity != result.Info {
			findings[i].Status = rule.Fixable
		}
	}
	return slices.DeleteFunc(findings, func(f rule.Finding) bool {
		c := s.byUID[f.About.Ref.UID]
		return c != nil && !f.AlsoOnDemand && c.Placeholder()
	})
}

// validated is the finding after its patch has been tested, and with its final severity.
func (s *checkContext) validated(input Input, f *rule.Finding) *Finding {
	decidesPlan := f.Fix.Pins() || f.Fix.AddsReplica
	leavesOutPatch := input.NoPatches && f.Fix.Patch != nil && !decidesPlan
	if leavesOutPatch {
		f.Fix.Patch = nil
	}
	if c := s.byUID[f.About.Ref.UID]; c != nil {
		c.validatePatch(f)
		c.soften(f)
	}
	found := &Finding{
		Finding: f.Public(), Object: f.About.Ref.UID, Decides: f.Status != "", HoldsMove: holdsMove(*f),
		Automatic: f.Fix.IsAutomatic(), HasPatch: f.Fix.Patch != nil || leavesOutPatch,
		rule: f.Rule, effects: input.effectsOf(f),
	}
	if !input.PrintOnly {
		found.Patch = f.Fix.Patch
	}
	return found
}

var noneWhileOffSpot = rule.Advise("No change is needed while it stays off spot nodes.")

// matters is false for a workload that stays off spot, unless a minority of its members may move.
func (c *candidate) matters(f rule.Finding, status rule.Status) bool {
	if f.AlsoOnDemand || status != rule.Unsuitable || f.Status == rule.Unsuitable {
		return true
	}
	return c.Quorum() > 0 && !c.keptOffSpot()
}

// soften lowers the severity of what cannot happen while the workload is off spot nodes.
func (c *candidate) soften(f *rule.Finding) {
	switch {
	case f.AlsoOnDemand:
	case f.Status == rule.Unsuitable && c.keptOffSpot():
		f.At(result.Info).FixedBy(noneWhileOffSpot)
	case f.Severity == result.Error && f.Rule != rule.UntoleratedTaint && c.avoidsSpot():
		f.At(result.Warning)
	}
}
