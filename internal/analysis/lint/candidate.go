package lint

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/analysis/workload"
	"github.com/spotchaos/spotchaos/internal/cluster/platform"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

func (c *candidate) hasOwnPDBs() bool { return c.Operated() != nil && c.Operated().OwnPDBs }

// stateful reports whether one more replica would not simply share the work.
func (c *candidate) stateful() bool { return c.Store != nil || len(c.Disks()) > 0 }

// checkContext is what the checks read: the input, by workload.
type checkContext struct {
	cluster  *workload.Index
	platform *platform.Model
	// cloud is the platform's, or else the one that is assumed.
	cloud      provider.Cloud
	cloudKnown bool
	moveTo     string
	namespaces []string
	// candidates are those of all that were asked about.
	all, candidates []*candidate
	byUID           map[types.UID]*candidate
	// expected counts the pods under each PDB.
	expected map[types.UID]int
	// karpenterMakesSpot is set if a spot node is Karpenter's, or a NodePool may make one.
	karpenterMakesSpot bool
	// storageClasses are by name, and boosts by namespace.
	storageClasses map[string]*snapshot.StorageClass
	boosts         map[string][]*snapshot.Custom
}

// candidate is a workload that might move to spot.
type candidate struct {
	*workload.App
	*checkContext
}

func newCheckContext(input Input) *checkContext {
	s := &checkContext{
		cluster: workload.NewIndex(input.Index), namespaces: input.Namespaces, moveTo: input.MoveTo,
		byUID: map[types.UID]*candidate{}, expected: map[types.UID]int{},
		storageClasses: map[string]*snapshot.StorageClass{}, boosts: map[string][]*snapshot.Custom{},
	}
	if input.Platform != nil {
		s.cluster.Platform = func() *platform.Model { return input.Platform }
	}
	s.platform = s.cluster.Platform()
	s.cloud, s.cloudKnown = s.platform.AssumedCloud(), s.platform.CloudKnown()
	for _, custom := range s.cluster.Customs.Sorted() {
		switch {
		case custom.Boost != nil:
			s.boosts[custom.Namespace] = append(s.boosts[custom.Namespace], custom)
		case custom.StorageClass != nil && custom.StorageClass.Default:
			s.storageClasses[custom.Name], s.storageClasses[""] = custom.StorageClass, custom.StorageClass
		case custom.StorageClass != nil:
			s.storageClasses[custom.Name] = custom.StorageClass
		}
	}
	s.karpenterMakesSpot = slices.ContainsFunc(s.platform.SpotPools(), func(p *platform.Pool) bool {
		return p.Labels[provider.NodePoolLabel] != ""
	})
	s.all = lists.MapInParallel(s.findWorkloads(), s.newCandidate)
	for _, c := range s.all {
		s.byUID[c.Ref.UID] = c
		for _, pdb := range c.PDBs {
			if c.Ref.Kind != snapshot.KindDaemonSet {
				s.expected[pdb.UID] += c.Replicas
			}
		}
	}
	slices.SortFunc(s.all, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Ref.Kind, b.Ref.Kind), cmp.Compare(a.Ref.UID, b.Ref.UID))
	})
	s.candidates = lists.Where(s.all, func(c *candidate) bool { return s.asksAbout(c.Namespace) })
	return s
}

func (s *checkContext) asksAbout(namespace string) bool {
	return len(s.namespaces) == 0 || slices.Contains(s.namespaces, namespace)
}

// topmostOwner is the highest known object of a chain of owners. Its workload or its template may be nil.
type topmostOwner struct {
	about    rule.Subject
	workload *snapshot.Workload
	template *snapshot.Template
}

func (s *checkContext) findWorkloads() (owners []topmostOwner) {
	x, seen := s.cluster, sets.New[types.UID]()
	add := func(about rule.Subject, w *snapshot.Workload, template *snapshot.Template) {
		if !seen.Has(about.Ref.UID) {
			seen.Insert(about.Ref.UID)
			owners = append(owners, topmostOwner{about, w, template})
		}
	}
	covered := func(owner *snapshot.Ref) bool {
		return owner != nil &&
			(x.Workloads[owner.UID] != nil || (x.Customs[owner.UID] != nil && x.Customs[owner.UID].Operated != nil))
	}
	for _, custom := range x.Customs {
		if custom.Operated != nil {
			w := custom.Workload()
			add(rule.SubjectOf(w.Kind, &w.Meta), w, w.Template)
		}
	}
	for _, w := range x.Workloads.Sorted() {
		over := w.Job != nil && (w.Job.Complete || w.Job.Failure != "")
		if covered(w.Owner) || over {
			continue
		}
		if above := w.Above(w.Ref()); above.UID == w.UID {
			add(rule.SubjectOf(w.Kind, &w.Meta), w, w.Template)
		} else if w.Template != nil {
			add(rule.Subject{Namespace: w.Namespace, Ref: above}, nil, w.Template)
		}
	}
	for _, pod := range x.Pods.Sorted() {
		if pod.Active() && !pod.NodeAgent() && !covered(pod.Owner) {
			add(rule.Subject{Namespace: pod.Namespace, Ref: x.OwnerOf(pod)}, nil, workload.TemplateOf(pod))
		}
	}
	return owners
}

func (s *checkContext) newCandidate(owner topmostOwner) *candidate {
	template := owner.template
	if template == nil {
		template = &snapshot.Template{Spec: snapshot.SpecRef{Spec: &snapshot.Spec{}}}
	}
	c := &candidate{s.cluster.App(owner.about, owner.workload, template), s}
	switch {
	case owner.workload != nil:
		c.Replicas = s.cluster.Replicas(owner.workload).Min
	case c.Autoscaled():
		c.Replicas = int(c.HPA.Min)
	}
	return c
}

// avoidsSpot reports whether the workload itself asks for nodes that are not spot.
func (c *candidate) avoidsSpot() bool { return c.pinOffSpot() != "" }

// pinOffSpot names the setting by which it does so.
func (c *candidate) pinOffSpot() string {
	switch requirement, by := c.SpotRequirement(); requirement {
	case workload.NeverSpot:
		return "its requirement for the node label " + by.Key
	case workload.OnlySpot:
		return ""
	case workload.AnyCapacity:
	}
	spec := &c.Spec.PodSpec
	pools, class := c.platform.SpotPools(), c.class()
	selected := lists.Where(pools, func(p *platform.Pool) bool { return p.Selects(c.Namespace, spec) })
	hasDevices := func(p *platform.Pool) bool { return p.MissingDevice(spec) == "" }
	switch {
	case class != nil && !slices.ContainsFunc(pools, func(p *platform.Pool) bool { return p.Object == class }):
		return "its ComputeClass " + class.Name
	case slices.ContainsFunc(selected, hasDevices), slices.ContainsFunc(c.Pods(), c.Index.OnSpot):
		return ""
	case len(selected) > 0:
		return "its request for " + string(selected[0].MissingDevice(spec)) + ", which no spot node has"
	case class == nil && c.CustomClass() != "":
		return "" // The class is not in the input, so it may make spot nodes.
	}
	return "its nodeSelector or nodeAffinity, which no spot node matches"
}

func (c *candidate) keptOffSpot() bool {
	canRunOnSpot := slices.ContainsFunc(c.platform.PoolsFor(c.Namespace, &c.Spec.PodSpec), platform.IsSpot)
	barred := !canRunOnSpot && c.access().Barred()
	return (barred || c.avoidsSpot()) && !slices.ContainsFunc(c.Serving(), c.Index.OnSpot)
}

// storageClass is nil where the claim's class is not among the objects.
func (s *checkContext) storageClass(claim *snapshot.PVC) *snapshot.StorageClass {
	return s.storageClasses[claim.StorageClass]
}
