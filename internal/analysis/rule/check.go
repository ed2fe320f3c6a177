package rule

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/placement"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
)

// Estate is what check is asked about.
type Estate struct {
	Index *snapshot.Index
	// Cloud is the zero value where it is not known. The shortest notice is then assumed.
	Cloud provider.Cloud
	// Namespaces, if any, narrow the workloads. Findings about the whole cluster remain.
	Namespaces []string
}

// Standing says whether a workload may move to spot.
type Standing string

// The standings.
const (
	Ready      Standing = "ready"
	Fixable    Standing = "fixable"
	Unknown    Standing = "unknown"
	Unsuitable Standing = "unsuitable"
)

// Standings goes from the best to the worst, which is the one that counts.
var Standings = []Standing{Ready, Fixable, Unknown, Unsuitable}

// Assessment is one workload's standing.
type Assessment struct {
	Namespace string
	Ref       snapshot.Ref
	Standing  Standing
	// Pods is how many it runs, or would run, and OnSpot how many of those are on spot nodes now.
	Pods, OnSpot int
	// Checked is false if nothing is known of its pods.
	Checked bool
	// PinnedOffSpot is set if it asks for on-demand nodes, and Placeholder if its pods only hold room. Neither saves anything.
	PinnedOffSpot, Placeholder bool
	// Requests is the sum over its pods. A DaemonSet has none, since its pods do not move.
	Requests corev1.ResourceList
	// Annotation reads one of ours from the workload or its pods.
	Annotation func(key string) string
}

// Observation is a finding, and the object that it is about.
type Observation struct {
	result.Finding
	Object types.UID
	// Decides is set if the finding keeps its workload from being ready.
	Decides bool
}

// Check assesses every workload, in name order, and gives the findings gravest first.
func Check(estate Estate) (assessments []Assessment, observations []Observation) {
	s := newSurvey(estate)
	findings := gather(s, func(r *Rule) func(*survey) []finding { return r.check })
	// A placeholder is there to be preempted, so how it fares is no concern.
	findings = slices.DeleteFunc(findings, func(f finding) bool {
		c := s.byUID[f.about.ref.UID]
		return c != nil && !f.regardless && c.placeholder()
	})

	standings := map[types.UID]Standing{}
	for i := range findings {
		f := &findings[i]
		if f.standing == "" && f.severity != result.Info {
			f.standing = Fixable
		}
		if uid := f.about.ref.UID; slices.Index(Standings, f.standing) > slices.Index(Standings, standings[uid]) {
			standings[uid] = f.standing
		}
	}
	var kept []finding
	for _, f := range findings {
		c := s.byUID[f.about.ref.UID]
		if c == nil || c.temper(&f, standings[c.ref.UID]) {
			kept = append(kept, f)
		}
	}
	for _, f := range byHarm(kept) {
		observations = append(observations, Observation{f.public(), f.about.ref.UID, f.standing != ""})
	}
	for _, c := range s.candidates {
		assessments = append(assessments, c.assess(cmp.Or(standings[c.ref.UID], Ready)))
	}
	return assessments, observations
}

var noneWhileOffSpot = advise("None is needed while it is kept off spot nodes, as it is now.")

// temper fits a finding to its workload, and reports whether it is still worth giving.
func (c *candidate) temper(f *finding, standing Standing) bool {
	switch {
	case f.regardless:
	case standing == Unsuitable && f.standing != Unsuitable && (c.quorum() == 0 || c.keptOffSpot()):
		return false // how it would fare on spot is beside the point, unless a minority of its members may go there
	case f.standing == Unsuitable && c.keptOffSpot():
		f.severity, f.fix = result.Info, noneWhileOffSpot
	case f.severity == result.Error && f.rule != untoleratedTaint && c.shunsSpot():
		f.severity = result.Warning
	}
	return true
}

func (c *candidate) assess(standing Standing) Assessment {
	a := Assessment{
		Namespace: c.namespace, Ref: c.ref, Standing: standing, Pods: c.replicas, Requests: corev1.ResourceList{},
		Annotation: c.annotation, Checked: len(c.spec.Containers) > 0, Placeholder: c.placeholder(),
		PinnedOffSpot: c.shunsSpot() && c.ref.Kind != snapshot.KindDaemonSet,
	}
	if c.workload != nil {
		a.Pods = c.atlas.Replicas(c.workload).Now
	}
	active := lists.Where(c.pods(), (*snapshot.Pod).Active)
	a.Pods, a.OnSpot = max(a.Pods, len(active)), len(lists.Where(active, c.atlas.onSpot))
	if c.ref.Kind == snapshot.KindDaemonSet {
		a.Pods = len(active)
		return a
	}
	add := func(spec *snapshot.Spec, pods int) {
		for name, amount := range placement.Requests(&spec.PodSpec) {
			amount.Mul(int64(pods))
			amount.Add(a.Requests[name])
			a.Requests[name] = amount
		}
	}
	if c.workload == nil || len(c.workload.Parts) == 0 {
		add(c.spec, a.Pods)
		return a
	}
	for _, part := range c.workload.Parts {
		add(part.Template.Spec.Spec, part.Wanted())
	}
	return a
}
