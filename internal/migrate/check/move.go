package check

import (
	"slices"

	"github.com/spotchaos/spotchaos/internal/analysis/lint"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/cluster/platform"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/errkind"
	"github.com/spotchaos/spotchaos/internal/util/lists"
	"github.com/spotchaos/spotchaos/internal/util/say"
)

// Hold is a finding with which a workload must not move.
type Hold struct {
	Rule, Message string
	// Automatic is set if its fix needs no decision.
	Automatic bool
}

// HowToRelease says what to do about a Hold.
const HowToRelease = "To move a workload that a finding holds back, fix that finding. Or accept its risk with the " +
	"annotations " + waiveRules + ": RULE and " + waiveReason + ": TEXT on the workload."

// holdMove takes the move from a workload unless the user has waived each finding that stands against it.
func holdMove(a *lint.Assessment, against []*lint.Finding) (holds []Hold) {
	if a.Status != rule.Fixable || a.PinnedOffSpot || len(against) == 0 {
		return nil
	}
	for _, f := range against {
		if f.Waived == "" {
			holds = append(holds, Hold{f.Rule, f.Message, f.Automatic})
		}
	}
	if len(holds) > 0 {
		a.Move, a.WhyNotMoved = nil, ""
	} else {
		a.AdvisedOffSpot, a.PinnedByMove = false, false
	}
	return holds
}

// PrepareMove refuses a move that would have to guess the cloud or the pool. It returns the options to move with.
func PrepareMove(inputs []*manifest.Set, options Options) (Options, error) {
	models := lists.Map(inputs, func(input *manifest.Set) *platform.Model {
		return platform.Of(snapshot.NewIndex(input.Cluster), options.Platform())
	})
	if options.MoveTo != "" {
		if options.assumesTarget = !slices.ContainsFunc(models, (*platform.Model).KnowsPools); !options.assumesTarget {
			if err := checkTarget(models, options.MoveTo); err != nil {
				return options, err
			}
		}
	}
	for i, input := range inputs {
		unpatched := options
		unpatched.NoPatches = true
		workloads := Assess(unpatched, input).Workloads
		if len(workloads) > 0 && len(models[i].SpotLabels()) == 0 {
			where := ""
			if len(inputs) > 1 {
				where = " of " + say.Some(input.Environments, 3)
			}
			return options, errkind.BadInput("the move writes the labels of a cloud, and the cloud%s is unknown, "+
				"because %s; set --provider to gke, eks or aks", where, models[i].Reason)
		}
		for _, w := range workloads {
			if w.Moves() && len(w.PoolChoices) > 0 && options.MoveTo == "" {
				return options, errkind.BadInput("%s could move to the spot pools %s, which have different taints; "+
					"choose one with --move-to POOL", w, say.Some(w.PoolChoices, 10))
			}
		}
	}
	return options, nil
}

func checkTarget(models []*platform.Model, name string) error {
	var names []string
	found := false
	for _, m := range models {
		names = append(names, m.Answer().SpotPools...)
		target := m.Target(name)
		found = found || target != nil
		if target != nil && target.Source == platform.FromComputeClass && len(m.Named(name)) == 1 {
			return errkind.BadInput("--move-to: %s makes only spot nodes, so its pods would stay Pending while the "+
				"cloud has none; end its priorities with a rule that has spot: false", target)
		}
	}
	switch slices.Sort(names); {
	case found:
		return nil
	case len(names) == 0:
		return errkind.BadInput("--move-to: there is no spot pool %q, and no other; add its NodePool or ComputeClass "+
			"with -f, or describe it as in --node-pool name=%s,spot=true", name, name)
	}
	return errkind.BadInput("--move-to: there is no spot pool %q; the spot pools are: %s", name,
		say.Some(slices.Compact(names), 10))
}
