package lint

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/analysis/workload"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

// Profile is what decides how much the loss of a node costs a workload.
type Profile struct {
	Replicas int
	// Services names those that send it requests. Nodes has the node of each serving pod.
	Services, Nodes []string
	// SelectedBy names every Service that selects its pods. Serves is set if clients send requests to them, which also
	// holds for some DaemonSets and bare pods.
	SelectedBy []string
	Serves     bool
	// Listens is set if its replicas have a port that looks meant for clients.
	Listens bool
	// Spec and Annotations are those of its pods.
	Spec        *snapshot.Spec
	Annotations map[string]string

	ApartOnNodes, ApartInZones bool
	// LeastNodes is how many nodes the scheduler requires for its pods, however small they are.
	LeastNodes int
	// InOneZone is set if it is pinned to one.
	InOneZone bool
	// HasPDB is set if a PDB keeps at least one pod.
	HasPDB, HasPreStop bool
	// MayBeShielded is set if a shield would delete its pods, Shielded if there is one, and OutlastsClients if a
	// deleted pod loses no request.
	MayBeShielded, Shielded, OutlastsClients bool
	// AsksForSpot is set if it requires or prefers spot nodes.
	AsksForSpot, RequiresSpot bool
	// NewlyPinned is set if `fix --move` has kept it on on-demand nodes.
	NewlyPinned bool
	// Toleration is how long a pod stays on a node that is known to be dead.
	Toleration time.Duration

	// ObservedStart is the median time from binding until Ready of its live pods, and StatedStart that of the
	// sandbox's annotation. Either may be 0.
	ObservedStart, StatedStart time.Duration
	// ProbeDelay and ProbePeriod are those of its readiness probe.
	ProbeDelay, ProbePeriod time.Duration

	// Job is nil for other kinds.
	Job *JobProfile
}

// JobProfile says how many preemptions a Job survives.
type JobProfile struct {
	Retries int
	// Counts is false if a preemption costs no retry. PerPod is set if each index has retries of its own.
	Counts, PerPod bool
	// Completions is how many pods must succeed.
	Completions int
}

func (c *candidate) profile(replicas int) *Profile {
	p := &Profile{
		Replicas: replicas, Nodes: lists.Map(c.Serving(), func(pod *snapshot.Pod) string { return pod.Node }),
		InOneZone: c.pinnedToOneZone(), HasPreStop: !c.LacksPreStop() && len(c.uselessHooks()) == 0,
		RequiresSpot: c.requiresSpot(),
		Toleration:   c.Spec.ToleratesUnreachable(provider.DefaultToleration), ObservedStart: c.medianStart(),
	}
	p.HasPDB = slices.ContainsFunc(c.PDBs, func(pdb *snapshot.PDB) bool {
		return pdb.Required(max(c.expected[pdb.UID], replicas)) > 0
	})
	p.AsksForSpot = p.RequiresSpot ||
		c.Prefers(func(r corev1.NodeSelectorRequirement) bool { return workload.SpotRequirementOf(r) == workload.OnlySpot })
	p.MayBeShielded, p.Shielded, p.OutlastsClients = c.WhyShieldLeaves == "", c.shielded(), c.outlastsItsClients()
	p.Spec, p.Annotations = c.Spec, c.Annotations
	p.SelectedBy = lists.Map(c.Services, func(s *snapshot.Service) string { return s.Name })
	p.Serves = c.TakesTraffic() || (c.Bare() && c.Serves())
	p.Listens = c.Replicated() && c.Role != workload.RoleWorker && slices.ContainsFunc(c.Main().Ports, isForClients)
	if c.Replicated() && c.Serves() {
		p.Services = p.SelectedBy
	}
	hard, soft := c.KeptApart(corev1.LabelTopologyZone)
	p.ApartInZones = hard || soft
	hard, soft = c.KeptApart(corev1.LabelHostname)
	p.ApartOnNodes = hard || soft || c.OnePerNode()
	p.LeastNodes = c.leastNodes(replicas)
	p.StatedStart, _ = time.ParseDuration(c.Annotations["sandbox.spotchaos.io/start"]) // Most pods have none.
	if probe := c.Main().ReadinessProbe; probe != nil {
		p.ProbeDelay, p.ProbePeriod = workload.Seconds(probe.InitialDelaySeconds), workload.Period(probe)
	}
	if job := c.Job(); job != nil {
		p.Job = &JobProfile{PerPod: job.BackoffLimitPerIndex != nil,
			Completions: int(ptr.Deref(job.Completions, int32(max(replicas, 1))))}
		p.Job.Retries, p.Job.Counts = c.Retries()
	}
	return p
}

// leastNodes counts no preference. Even a required spread is content with one node, unless it has minDomains.
func (c *candidate) leastNodes(replicas int) int {
	isOwn := func(selector *metav1.LabelSelector) bool {
		return snapshot.Selector(selector).Matches(labels.Set(c.Labels))
	}
	avoided := cmp.Or(cmp.Or(c.Spec.Affinity, &corev1.Affinity{}).PodAntiAffinity, &corev1.PodAntiAffinity{})
	avoidsItself := slices.ContainsFunc(avoided.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm) bool { return isOwn(term.LabelSelector) })
	if avoidsItself || c.OnePerNode() {
		return replicas
	}
	least := 1
	for _, spread := range c.Spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule && isOwn(spread.LabelSelector) {
			inOneDomain := max(int(spread.MaxSkew), 1) // That holds while there are too few domains.
			least = max(least, min(int(ptr.Deref(spread.MinDomains, 1)), (replicas+inOneDomain-1)/inOneDomain))
		}
	}
	return least
}

var monitoringPort = regexp.MustCompile(`metric|prom|monitor|health|probe|live|read[iy]|debug|pprof`)

func isForClients(port corev1.ContainerPort) bool { return !monitoringPort.MatchString(port.Name) }

func (c *candidate) pinnedToOneZone() bool {
	if _, isPinned := c.Spec.NodeSelector[corev1.LabelTopologyZone]; isPinned {
		return true
	}
	affinity := cmp.Or(cmp.Or(c.Spec.Affinity, &corev1.Affinity{}).NodeAffinity, &corev1.NodeAffinity{})
	zones := sets.New[string]()
	for _, term := range cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution,
		&corev1.NodeSelector{}).NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == corev1.LabelTopologyZone && r.Operator == corev1.NodeSelectorOpIn
		})
		if i < 0 {
			return false
		}
		zones.Insert(term.MatchExpressions[i].Values...)
	}
	return zones.Len() == 1
}

// medianStart leaves out a pod whose Ready condition has probably changed again since its start.
func (c *candidate) medianStart() time.Duration {
	var starts []time.Duration
	for _, pod := range c.Serving() {
		if took := pod.ReadySince.Sub(pod.ScheduledAt); took > 0 && took < 15*time.Minute {
			starts = append(starts, took)
		}
	}
	if slices.Sort(starts); len(starts) == 0 {
		return 0
	}
	return starts[(len(starts)-1)/2]
}

// fixed applies the patches that `spotchaos fix` would, and none that needs the user's decision.
func (c *candidate) fixed(input Input, status rule.Status) *candidate {
	uid := c.Ref.UID
	const rounds = 2 // A second replica needs a PDB.
	for range rounds {
		for _, r := range workloadRules {
			f := c.check(r)
			isReported := f != nil && c.matters(*f, status)
			if isReported && f.Fix.IsAutomatic() && !input.leavesUnfixed(uid, r) {
				c = cmp.Or(c.validatePatch(f), c)
			}
		}
	}
	return c
}
