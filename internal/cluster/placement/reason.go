package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/provider"
)

// Kind is a rule that keeps a pod off a node.
type Kind string

// The kinds of Reason.
const (
	// NoNodes stands alone: every node is lost, cordoned or not ready.
	NoNodes      Kind = "no-nodes"
	Selector     Kind = "node-selector"
	Taint        Kind = "taint"
	Volume       Kind = "volume"
	PodAffinity  Kind = "pod-affinity"
	AntiAffinity Kind = "pod-anti-affinity"
	Spread       Kind = "spread"
	HostPort     Kind = "host-port"
	PodLimit     Kind = "pod-limit"
	Resource     Kind = "resource"
)

// nearestFirst orders the kinds by how close a node came to taking the pod.
var nearestFirst = []Kind{Resource, PodLimit, HostPort, Spread, AntiAffinity, PodAffinity, Volume, Taint, Selector}

// Reason is one rule, and the nodes that it rules out.
type Reason struct {
	Kind Kind
	// Text is a clause about the pod, such as "it needs 1100m of CPU, and is 100m short on spot-2".
	Text  string
	Nodes []string
	// Roomy lists those of Nodes that have the resources.
	Roomy []string
	// Subject is the resource, taint, claim, topology key, host port or selector.
	Subject string

	// Needs and Short go with Resource, in the units of Format. Short is for the node that comes nearest.
	Needs, Short int64
	// Boost names the StartupCPUBoost that is part of Needs.
	Boost string
	// Zone goes with Volume, and is empty for a volume that is not tied to zones.
	Zone string
	// SpotOnly goes with Selector, if it admits only spot nodes and rules out others.
	SpotOnly bool
	// Cordoned goes with Spread. It lists nodes that take no pods, yet make up an emptiest
	// domain; nodeTaintsPolicy: Honor would leave them out.
	Cordoned []string
}

// explain says why no node takes one of g's pods as things stand.
func (t *attempt) explain(g *group) []Reason {
	if len(t.open) == 0 {
		return []Reason{{Kind: NoNodes, Text: "no schedulable node is left"}}
	}
	g.level()
	var reasons []Reason
	for _, n := range t.open {
		kind, subject := t.obstacle(g, n)
		i := slices.IndexFunc(reasons, func(r Reason) bool { return r.Kind == kind && r.Subject == subject })
		if i < 0 {
			i, reasons = len(reasons), append(reasons, Reason{Kind: kind, Subject: subject})
		}
		reasons[i].Nodes = append(reasons[i].Nodes, t.nodes[n].Name)
		if t.lacks(g, n) < 0 {
			reasons[i].Roomy = append(reasons[i].Roomy, t.nodes[n].Name)
		}
	}
	for i := range reasons {
		t.describe(g, &reasons[i])
	}
	slices.SortStableFunc(reasons, func(a, b Reason) int {
		return cmp.Compare(slices.Index(nearestFirst, a.Kind), slices.Index(nearestFirst, b.Kind))
	})
	return reasons
}

func (t *attempt) obstacle(g *group, n int) (kind Kind, subject string) {
	switch g.barred[n] {
	case Selector:
		return Selector, ""
	case Taint:
		taint, _ := g.untolerated(t.nodes[n].Taints)
		return Taint, taint.ToString()
	case Volume:
		return Volume, t.outOfReach(g.volumes, n).claim
	}
	if rule := g.broken(n); rule != nil {
		if rule.kind == HostPort {
			return HostPort, fmt.Sprint(rule.port)
		}
		return rule.kind, rule.key
	}
	if name := t.resources[t.lacks(g, n)]; name != corev1.ResourcePods {
		return Resource, string(name)
	}
	return PodLimit, ""
}

func (t *attempt) describe(g *group, r *Reason) {
	nodes := some(r.Nodes)
	switch r.Kind {
	case Resource:
		t.describeShortage(g, r)
	case Selector:
		t.describeSelector(g, r)
	case Volume:
		t.describeVolume(g, r)
	case Spread:
		t.describeSpread(g, r)
	case Taint:
		r.Text = fmt.Sprintf("it does not tolerate the taint %s on %s", r.Subject, nodes)
	case PodAffinity:
		r.Text = fmt.Sprintf("its pod affinity by %s finds no matching pod for %s", r.Subject, nodes)
	case AntiAffinity:
		r.Text = fmt.Sprintf("pod anti-affinity by %s rules out %s", r.Subject, nodes)
	case HostPort:
		r.Text = fmt.Sprintf("host port %s is taken on %s", r.Subject, nodes)
	case PodLimit:
		r.Text = "the pod limit is reached on " + nodes
	}
}

func (t *attempt) describeShortage(g *group, r *Reason) {
	name := corev1.ResourceName(r.Subject)
	room := t.room[slices.Index(t.resources, name)]
	nearest := slices.MaxFunc(r.Nodes, func(a, b string) int {
		return cmp.Compare(room[t.position[a]], room[t.position[b]])
	})
	r.Needs = g.needs[name]
	r.Short = r.Needs - room[t.position[nearest]]
	what := r.Subject
	if name == corev1.ResourceCPU {
		what, r.Boost = "CPU", g.boost
	}
	if r.Boost != "" {
		what += " while the StartupCPUBoost " + r.Boost + " lasts"
	}
	r.Text = fmt.Sprintf("it needs %s of %s, and is %s short on %s", Format(name, r.Needs), what,
		Format(name, r.Short), nearest)
	if len(r.Nodes) > 1 {
		r.Text += fmt.Sprintf(", the best of %d nodes", len(r.Nodes))
	}
}

func (t *attempt) describeSelector(g *group, r *Reason) {
	spot := func(name string) bool { return provider.Identify(t.index.Node(name)).Spot }
	r.SpotOnly = slices.ContainsFunc(r.Nodes, func(name string) bool { return !spot(name) })
	admitted := 0
	for n, node := range t.nodes {
		if g.barred[n] != Selector {
			admitted++
			r.SpotOnly = r.SpotOnly && spot(node.Name)
		}
	}
	r.SpotOnly = r.SpotOnly && admitted > 0 && g.pinned == ""

	r.Subject = g.selectorText()
	what := "node selector"
	if r.SpotOnly {
		what = "spot selector"
	}
	r.Text = fmt.Sprintf("its %s (%s) rules out %s", what, r.Subject, some(r.Nodes))
	if len(r.Roomy) > 0 {
		r.Text = fmt.Sprintf("its %s (%s) rules out %s, where there is room", what, r.Subject, some(r.Roomy))
	}
}

func (s *shape) selectorText() string {
	if s.pinned != "" {
		return "nodeName: " + s.pinned
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(s.spec.NodeSelector)) {
		parts = append(parts, key+"="+s.spec.NodeSelector[key])
	}
	if a := s.spec.Affinity; a != nil && a.NodeAffinity != nil &&
		a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		parts = append(parts, termsText(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution))
	}
	return strings.Join(parts, ", ")
}

func termsText(selector *corev1.NodeSelector) string {
	var terms []string
	for _, term := range selector.NodeSelectorTerms {
		var parts []string
		for _, e := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s %s %s", e.Key, e.Operator, strings.Join(e.Values, "|"))))
		}
		terms = append(terms, strings.Join(parts, ", "))
	}
	return strings.Join(terms, " or ")
}

func (t *attempt) describeVolume(g *group, r *Reason) {
	volume := t.outOfReach(g.volumes, t.position[r.Nodes[0]])
	r.Zone = strings.Join(volume.volume.Zones(), " or ")
	place := "in zone " + r.Zone
	if r.Zone == "" {
		place = "tied to " + termsText(volume.selector)
	}
	r.Text = fmt.Sprintf("the volume of its PVC %s is %s, so it cannot be attached to %s", r.Subject, place, some(r.Nodes))
}

func (t *attempt) describeSpread(g *group, r *Reason) {
	rule := g.broken(t.position[r.Nodes[0]])
	r.Text = fmt.Sprintf("its spread over %s (maxSkew %d) rules out %s", r.Subject, rule.maxSkew, some(r.Nodes))
	if len(rule.domains) < rule.minDomains {
		r.Text += fmt.Sprintf(", because there are fewer domains than its minDomains of %d", rule.minDomains)
		return
	}
	served := make([]bool, len(rule.names))
	for _, n := range t.open {
		if rule.eligible[n] {
			served[rule.domain[n]] = true
		}
	}
	for n, node := range t.nodes {
		if d := rule.domain[n]; rule.eligible[n] && !served[d] && rule.counts[d] == rule.floor && !rule.honorsTaints {
			r.Cordoned = append(r.Cordoned, node.Name)
		}
	}
	if len(r.Cordoned) > 0 {
		r.Text += fmt.Sprintf(", because it still counts %s, where no pod can be scheduled", some(r.Cordoned))
	}
}

// some names a few nodes and counts the rest.
func some(names []string) string {
	const shown = 3
	switch last := len(names) - 1; {
	case last == 0:
		return names[0]
	case last < shown:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return fmt.Sprintf("%s and %d other nodes", strings.Join(names[:shown-1], ", "), len(names)-shown+1)
}
