package lint

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/placement"
	"github.com/spotchaos/spotchaos/internal/cluster/platform"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

// Assessment is one workload's status.
type Assessment struct {
	Namespace string
	Ref       snapshot.Ref
	Status    rule.Status
	// Pods is how many it runs, or would run, and OnSpot how many of those are on spot nodes now.
	Pods, OnSpot int
	// Checked is false if nothing is known of its pods.
	Checked bool
	// PinnedOffSpot is set if it asks for on-demand nodes, and Placeholder if its pods only hold room. Neither saves
	// anything.
	PinnedOffSpot, Placeholder bool
	// AdvisedOffSpot is set if it could move, but must not run twice, and so its fix keeps it on on-demand nodes.
	AdvisedOffSpot bool
	// PinnedByMove is set if `fix --move` writes a rule that keeps it on on-demand nodes.
	PinnedByMove bool
	// Shielded is set if a shield deletes its pods, and NeedsShield if none does and one would save its requests.
	Shielded, NeedsShield bool
	// Profile describes it as it is, and Fixed after its fixes.
	Profile, Fixed *Profile
	// RequiresSpot is set if it can run on no other node.
	RequiresSpot bool
	// CPU and Memory are what all its pods request. A DaemonSet has none, since its pods do not move.
	CPU, Memory resource.Quantity
	// AddedPods is how many replicas its fixes add.
	AddedPods int
	// Move is the patch that moves it to spot nodes, once no finding holds it back. It is nil if it is there already,
	// or is unsuitable or unknown.
	Move *patch.Patch
	// WhyNotMoved follows "because", if it is ready but cannot go to the pool of MoveTo.
	WhyNotMoved string
	// Pools are those in which it can run as it is.
	Pools []*platform.Pool
	// Untolerated are the taints that keep it off the spot pool to which it would move.
	Untolerated []corev1.Taint
	// PoolChoices names the spot pools between which the user has to choose, because their taints differ.
	PoolChoices []string
	// Annotation reads one of ours from the workload or its pods.
	Annotation func(key string) string
}

// fixEffects says what the fixes of one workload do to its place in the plan.
type fixEffects struct {
	addsReplica, staysOffSpot, pins bool
	// These are addsReplica and pins for only the fixes that `fix` writes into the files.
	grownByFix, pinnedByFix bool
}

func (in Input) effectsOf(f *rule.Finding) fixEffects {
	isWritten := !in.leavesUnfixed(f.About.Ref.UID, f.Rule)
	return fixEffects{
		addsReplica: f.Fix.AddsReplica, staysOffSpot: f.Fix.StaysOffSpot, pins: f.Fix.Pins(),
		grownByFix: f.Fix.AddsReplica && f.Fix.IsAutomatic() && isWritten, pinnedByFix: f.Fix.Pins() && isWritten,
	}
}

func (e fixEffects) and(more fixEffects) fixEffects {
	return fixEffects{
		addsReplica: e.addsReplica || more.addsReplica, staysOffSpot: e.staysOffSpot || more.staysOffSpot,
		pins: e.pins || more.pins, grownByFix: e.grownByFix || more.grownByFix,
		pinnedByFix: e.pinnedByFix || more.pinnedByFix,
	}
}

// assess describes the workload as it is, after its fixes, and after the move.
func (c *candidate) assess(input Input, status rule.Status, fixes fixEffects) Assessment {
	a := c.asItIs(status)
	if a.Pods == 1 && fixes.addsReplica {
		a.AddedPods = 1
	}
	a.AdvisedOffSpot, a.PinnedByMove = fixes.staysOffSpot, fixes.pins && !c.RolloutWaitsForDisk()
	if input.Profiles && a.Checked {
		replicas := a.Pods
		if fixes.grownByFix {
			replicas += a.AddedPods
		}
		a.Profile, a.Fixed = c.profile(a.Pods), c.fixed(input, a.Status).profile(replicas)
		a.Fixed.ObservedStart, a.Fixed.NewlyPinned = a.Profile.ObservedStart, fixes.pinnedByFix
	}
	if mayMove := a.Status == rule.Ready || a.Status == rule.Fixable; input.Moves && a.Checked && mayMove {
		a.Move, a.WhyNotMoved = c.moveToSpot()
	}
	return a
}

func (c *candidate) asItIs(status rule.Status) Assessment {
	a := Assessment{
		Namespace: c.Namespace, Ref: c.Ref, Status: status, Pods: c.Replicas,
		Annotation: c.Annotation, Checked: len(c.Spec.Containers) > 0, Placeholder: c.Placeholder(),
		PinnedOffSpot: c.avoidsSpot() && c.Ref.Kind != snapshot.KindDaemonSet,
		Shielded:      c.shielded(), NeedsShield: c.needsShield(),
	}
	if a.RequiresSpot = c.requiresSpot(); a.Checked {
		a.Pools = c.platform.PoolsFor(c.Namespace, &c.Spec.PodSpec)
	}
	access := c.access()
	if access.Barred() && len(access.Pools) > 0 {
		a.Untolerated = access.Pools[0].Untolerated(c.Namespace, &c.Spec.PodSpec)
	}
	if access.Ambiguous && c.Ref.Kind != snapshot.KindDaemonSet {
		a.PoolChoices = poolNames(access.Pools)
	}
	if c.Workload != nil {
		a.Pods = c.Index.Replicas(c.Workload).Now
	}
	active := lists.Where(c.Pods(), (*snapshot.Pod).Active)
	a.Pods, a.OnSpot = max(a.Pods, len(active)), len(lists.Where(active, c.Index.OnSpot))
	if c.Ref.Kind == snapshot.KindDaemonSet {
		a.Pods = len(active)
		return a
	}
	add := func(spec *snapshot.Spec, pods int) {
		requests := placement.Requests(&spec.PodSpec)
		cpu, memory := requests.Cpu(), requests.Memory()
		cpu.Mul(int64(pods))
		memory.Mul(int64(pods))
		a.CPU.Add(*cpu)
		a.Memory.Add(*memory)
	}
	if c.Workload == nil || len(c.Workload.Parts) == 0 {
		add(c.Spec, a.Pods)
		return a
	}
	for _, part := range c.Workload.Parts {
		add(part.Template.Spec.Spec, part.Wanted())
	}
	return a
}
