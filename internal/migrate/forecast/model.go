package forecast

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/migrate/check"
	"github.com/spotchaos/spotchaos/internal/say"
)

// backend is the pods behind a Service, in one plan.
type backend struct {
	namespace, name string
	workloads       []check.Workload
	// spread counts the pods on spot nodes, and names has the nodes of all that run now.
	spread
	names     []string
	elsewhere int
	lossCost
	toleration           float64
	hasPDB, requiresSpot bool
}

// backendsOf takes the worst of each property, if a Service selects several workloads.
func (f *forecaster) backendsOf(plan PlanName) (all []*backend) {
	byName := map[[2]string]*backend{}
	for _, w := range f.workloads {
		p, onSpot := underPlan(w, plan)
		cost := f.costOf(w, p)
		for _, name := range p.Services {
			b := byName[[2]string{w.Namespace, name}]
			if b == nil {
				b = &backend{namespace: w.Namespace, name: name, spread: spread{0, p.ApartOnNodes, p.ApartInZones, p.InOneZone},
					hasPDB: true}
				byName[[2]string{w.Namespace, name}], all = b, append(all, b)
			} else {
				b.apartOnNodes, b.apartInZones = false, false // Each workload is kept apart only from itself.
			}
			b.workloads, b.pods, b.elsewhere = append(b.workloads, w), b.pods+onSpot, b.elsewhere+p.Replicas-onSpot
			b.names = append(b.names, p.Nodes...)
			b.lossCost = lossCost{
				max(b.missing, cost.missing), max(b.dead, cost.dead),
				bases[max(slices.Index(bases, b.basis), slices.Index(bases, cost.basis))], b.atLeast || cost.atLeast,
			}
			b.toleration, b.hasPDB, b.requiresSpot = max(b.toleration, p.Toleration.Seconds()), b.hasPDB && p.HasPDB,
				b.requiresSpot || p.RequiresSpot
		}
	}
	return slices.DeleteFunc(all, func(b *backend) bool { return b.pods+b.elsewhere == 0 })
}

// event is a kind of loss: how often it comes, and the downtime of each.
type event struct{ perMonth, seconds float64 }

func expected(events []event) (seconds float64) {
	for _, e := range events {
		seconds += e.perMonth * e.seconds
	}
	return seconds
}

// eventsOf is the model.
func (f *forecaster) eventsOf(b backend, nodes *spotNodes, r rate) (events []event) {
	if b.pods == 0 {
		return nil
	}
	endpoints, counts := float64(b.pods+b.elsewhere), nodes.hitCountsOf(b.spread, b.names)
	add := func(perMonth float64, h hit, wait float64) {
		share, gap, silentGap := float64(h.pods)/endpoints, 0.0, 0.0
		if share == 1 {
			gap, silentGap = wait+b.missing, b.toleration+wait+b.missing
		}
		// In a drain, a PDB keeps the last pod running until its replacement is Ready or the notice ends.
		if f.drains() && b.hasPDB && b.pods > 1 {
			gap = max(gap-f.cloud.Notice.Seconds(), 0)
		}
		events = append(events, event{perMonth * (1 - f.noNotice), share*b.dead + gap},
			event{perMonth * f.noNotice, share*provider.Detection.Seconds() + silentGap})
	}
	for _, h := range slices.SortedFunc(maps.Keys(counts), byHit) {
		perMonth, stuck := r.perMonth*counts[h]*either(h.isMarket, f.together, 1-f.together), 0.0
		// A pod that requires spot waits for the end of the stock-out, unless another market has capacity.
		if h.isMarket && b.requiresSpot {
			stuck = math.Pow(f.unavailableShare(r), float64(nodes.markets()-1))
			add(perMonth*stuck, h, f.stockOut+f.boot)
		}
		add(perMonth*(1-stuck), h, either(h.noRoom, f.boot, 0))
	}
	// Losses that have nothing to do with each other can overlap too.
	if b.elsewhere == 0 && b.pods > 1 {
		alone := r.perMonth * (1 - f.together)
		events = append(events, event{endpoints * alone * math.Pow(min(alone*b.missing/month, 1), endpoints-1),
			b.missing / endpoints})
	}
	return slices.DeleteFunc(events, func(e event) bool { return e.perMonth*e.seconds == 0 })
}

func byHit(a, b hit) int {
	order := func(h hit) int { return 4*h.pods + either(h.isMarket, 2, 0) + either(h.noRoom, 1, 0) }
	return cmp.Compare(order(a), order(b))
}

// middleRate is the only one, if the rate is known.
func (f *forecaster) middleRate() rate { return f.rates[len(f.rates)/2] }

// Change is the one that would help a Service most.
type Change struct {
	Change string `json:"change"`
	// AvoidsPercent is the share of the expected downtime that it would avoid.
	AvoidsPercent float64 `json:"avoidsPercent"`
}

// bestChange tries each in the model. It is nil if none helps.
func (f *forecaster) bestChange(b backend, otherType, otherZone *spotNodes) *Change {
	now := expected(f.eventsOf(b, f.nodes, f.middleRate()))
	if say.Thousandths(now) == 0 {
		return nil
	}
	if slices.ContainsFunc(b.workloads, func(w check.Workload) bool { return w.Stays }) {
		return &Change{"Keep it on on-demand nodes.", 100}
	}
	var best *Change
	try := func(possible bool, text string, nodes *spotNodes, edit func(*backend)) {
		if !possible {
			return
		}
		changed := b
		edit(&changed)
		const worthNaming = 5
		avoids := math.Round(100 * (1 - expected(f.eventsOf(changed, nodes, f.middleRate()))/now))
		if avoids >= worthNaming && (best == nil || avoids > best.AvoidsPercent) {
			best = &Change{text, avoids}
		}
	}
	apart := func(b *backend) { b.apartOnNodes, b.apartInZones, b.names = true, true, nil }
	mayGrow := slices.ContainsFunc(b.workloads, func(w check.Workload) bool { return w.AddedPods > 0 })
	try(mayGrow, "Run a second replica in another zone.", f.nodes, func(b *backend) { apart(b); b.pods++ })
	try(b.pods > 1, "Spread the pods over nodes and zones.", f.nodes, apart)
	try(b.pods > 1 && f.nodes.zones() == 1, "Add a second zone, and spread the pods over both.", otherZone, apart)
	try(b.inOneZone, "Let the pods run in more than one zone.", f.nodes, func(b *backend) {
		apart(b)
		b.inOneZone = false
	})
	try(b.pods > 1, "Use one more machine type.", otherType, func(*backend) {})
	try(b.requiresSpot, "Prefer spot nodes instead of requiring them.", f.nodes, func(b *backend) {
		b.requiresSpot = false
	})
	try(f.drains() && !b.hasPDB, "Add a PDB.", f.nodes, func(b *backend) { b.hasPDB = true })
	try(true, either(f.drains(), "Add a preStop sleep.", "Take the pod out of its Service before it stops."), f.nodes,
		func(b *backend) { b.dead = 0 })
	try(true, "Tolerate a dead node for only 10 s.", f.nodes, func(b *backend) { b.toleration = 10 })
	try(true, "Make the pod Ready in half the time.", f.nodes, func(b *backend) { b.missing /= 2 })
	return best
}
