package placement

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// rule is one of a shape's rules about other pods.
type rule struct {
	kind Kind
	*topology
	// counted holds the shapes that matter to it, and self says whether the pod's own is among them.
	counted map[*shape]bool
	self    bool
	// port goes with HostPort, and constraint with Spread.
	port       int32
	constraint corev1.TopologySpreadConstraint
}

// ruleCounts is a rule during a trial: it counts the pods that matter in each domain of its topology.
type ruleCounts struct {
	rule
	counts []int
	total  int
	// feeders are the moving pods that count.
	feeders []*group

	// For Spread: the nodes whose pods count, and the domains that those nodes make.
	eligible            []bool
	domains             []int
	maxSkew, minDomains int
	honorsTaints        bool
	// floor is the lowest count, as of the last call of level.
	floor int
}

func (t *attempt) tallies(s *shape) (all []*ruleCounts) {
	if s.rulesKnow != len(t.shapes) {
		s.ownRules, s.rulesKnow = t.rulesOf(s), len(t.shapes)
	}
	for _, r := range s.ownRules {
		each := &ruleCounts{rule: r, counts: make([]int, len(r.names))}
		if r.kind == Spread {
			t.findDomains(each, s)
		}
		t.countResidents(each)
		all = append(all, each)
	}
	return all
}

// rulesOf lists a shape's rules in the order of their kinds.
func (m *Model) rulesOf(s *shape) (all []rule) {
	add := func(r rule, key string, matches func(*shape) bool) {
		r.topology, r.self, r.counted = m.topology(key), matches(s), map[*shape]bool{}
		for _, other := range m.shapes {
			if matches(other) {
				r.counted[other] = true
			}
		}
		all = append(all, r)
	}
	for _, wanted := range s.affinity {
		// The scheduler counts only pods that meet all the terms.
		add(rule{kind: PodAffinity}, wanted.key, func(other *shape) bool {
			return !slices.ContainsFunc(s.affinity, func(each term) bool { return !m.selects(each, other) })
		})
	}
	for _, key := range m.repellingKeys(s) {
		add(rule{kind: AntiAffinity}, key, func(other *shape) bool { return m.repels(key, s, other) })
	}
	for _, constraint := range s.spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.ScheduleAnyway {
			continue
		}
		selector := s.narrow(snapshot.Selector(constraint.LabelSelector), selection.In, constraint.MatchLabelKeys)
		add(rule{kind: Spread, constraint: constraint}, constraint.TopologyKey, func(other *shape) bool {
			return other.namespace == s.namespace && !selector.Empty() && selector.Matches(other.labels)
		})
	}
	for _, port := range s.ports {
		add(rule{kind: HostPort, port: port.HostPort}, eachNode, func(other *shape) bool { return other.clashes(port) })
	}
	return all
}

// repellingKeys lists the topologies in which the shape shuns other pods, or they shun it.
func (m *Model) repellingKeys(s *shape) (keys []string) {
	for _, other := range m.shapes {
		for _, each := range other.antiAffinity {
			if !slices.Contains(keys, each.key) && (other == s || m.selects(each, s)) {
				keys = append(keys, each.key)
			}
		}
	}
	return keys
}

var cordonTaint = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}

// findDomains follows the scheduler: by default a node counts whatever its
// taints, so a cordoned node is a domain that can never be filled.
func (t *attempt) findDomains(spread *ruleCounts, s *shape) {
	constraint := spread.constraint
	spread.maxSkew, spread.minDomains = int(constraint.MaxSkew), int(ptr.Deref(constraint.MinDomains, 1))
	spread.honorsTaints = ptr.Deref(constraint.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor
	honorsSelector := ptr.Deref(constraint.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore
	_, shunsCordons := s.untolerated(cordonTaint)

	var required []*topology
	for _, r := range s.ownRules {
		if r.kind == Spread {
			required = append(required, r.topology)
		}
	}
	spread.eligible = make([]bool, len(t.nodes))
	for n, node := range t.nodes {
		lacksKey := slices.ContainsFunc(required, func(key *topology) bool { return key.domain[n] == noDomain })
		if t.gone[n] || lacksKey || (honorsSelector && s.barred[n] == Selector) {
			continue
		}
		if spread.honorsTaints {
			if _, tainted := s.untolerated(node.Taints); tainted || (shunsCordons && t.cordoned[n]) {
				continue
			}
		}
		spread.eligible[n] = true
		spread.domains = append(spread.domains, spread.domain[n])
	}
	slices.Sort(spread.domains)
	spread.domains = slices.Compact(spread.domains)
}

func (t *attempt) countResidents(rule *ruleCounts) {
	for other := range rule.counted {
		// Preemption clears only the node that the pod goes to, so a placeholder still counts for wider rules.
		if t.yields(other) && (rule.kind == HostPort || (rule.kind == AntiAffinity && rule.key == corev1.LabelHostname)) {
			continue
		}
		for _, r := range other.residents {
			// A terminating pod is still in the way, but is nothing to build on.
			if !t.left(r) && (!r.pod.Deleting || rule.excludes()) {
				rule.add(r.node, 1)
			}
		}
	}
}

func (r *ruleCounts) add(node, pods int) {
	if d := r.domain[node]; d != noDomain && (r.eligible == nil || r.eligible[node]) {
		r.counts[d] += pods
		r.total += pods
	}
}

// excludes reports whether one counted pod closes its domain.
func (r *ruleCounts) excludes() bool { return r.kind == AntiAffinity || r.kind == HostPort }

// level brings floor up to date.
func (r *ruleCounts) level() {
	if r.kind != Spread || len(r.domains) < r.minDomains {
		return
	}
	r.floor = math.MaxInt
	for _, d := range r.domains {
		r.floor = min(r.floor, r.counts[d])
	}
}

// headroom is how many more counted pods a domain can take before it is closed to this one, given the lowest count.
func (r *ruleCounts) headroom(domain, floor int) int {
	room := floor + r.maxSkew - r.counts[domain]
	if r.self {
		room--
	}
	return room
}

func (r *ruleCounts) allows(node int) bool {
	d := r.domain[node]
	switch {
	case d == noDomain:
		return r.excludes()
	case r.kind == Spread:
		return r.headroom(d, r.floor) >= 0
	case r.kind == PodAffinity:
		return r.counts[d] > 0 || (r.total == 0 && r.self) // the first of its kind may go anywhere
	}
	return r.counts[d] == 0
}

// movers counts the other moving pods that the rule would count, for one pod of g.
func (r *ruleCounts) movers(g *group) (pods int) {
	for _, feeder := range r.feeders {
		pods += feeder.besides(g)
	}
	return pods
}
