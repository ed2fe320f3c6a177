package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/history"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/migrate/check"
	"github.com/spotchaos/spotchaos/internal/migrate/prices"
	"github.com/spotchaos/spotchaos/internal/say"
)

// Cost compares today with the plan "fixed and then moved". Without prices, only AfterPercent is set.
type Cost struct {
	Currency      *string  `json:"currency"`
	TodayPerMonth *float64 `json:"todayPerMonth"`
	AfterPerMonth *float64 `json:"afterPerMonth"`
	AfterPercent  *float64 `json:"afterPercent"`
}

// tariff is what requests cost in an hour on on-demand nodes, and how much less on spot nodes.
type tariff struct {
	core, gib, discount float64
	isMoney             bool
}

// costUnder is for a month. A move adds spare nodes, unless the cluster's spot nodes exist already.
func (f *forecaster) costUnder(plan PlanName, t tariff, workloads []check.Workload) (cost float64) {
	fallback, spare := f.fallbackShare(f.middleRate()), 0.0
	if plan != AsItIs && f.Plan != AsItIs {
		spare = float64(f.SpareNodes) / float64(len(f.nodes.all))
	}
	for _, w := range lists.Where(workloads, runsAllMonth) {
		p, onSpot := underPlan(w, plan)
		perPod := (w.CPUCores*t.core + w.MemoryGiB*t.gib) / float64(max(w.Pods, 1))
		cost += perPod * (float64(p.Replicas-onSpot) + float64(onSpot)*(1+spare)*(1-t.discount*(1-fallback)))
	}
	return cost * history.HoursPerMonth
}

// runsAllMonth takes the Jobs that run now as the usual load.
func runsAllMonth(w check.Workload) bool { return w.Profile.Job == nil || len(w.Profile.Nodes) > 0 }

func (f *forecaster) forecastCost() error {
	t, err := f.findTariff()
	if err != nil {
		return err
	}
	f.assume("Time on on-demand fallback", percent(f.fallbackShare(f.middleRate())),
		"the time in which no machine type has capacity in any zone")
	if f.Plan != AsItIs {
		f.assume("Spare spot nodes", fmt.Sprint(f.SpareNodes), "--spare-nodes")
	}
	if free := lists.Where(f.workloads, func(w check.Workload) bool {
		return w.Pods > 0 && w.Cost() == 0
	}); len(free) > 0 {
		f.note("The cost leaves out %s with no requests.", say.Count(len(free), "workload"))
	}
	if idle := len(f.workloads) - len(lists.Where(f.workloads, runsAllMonth)); idle > 0 {
		f.note("The cost leaves out %s whose pods do not run now.", say.Count(idle, "Job"))
	}
	today := f.costUnder(AsItIs, t, f.workloads)
	for i := range f.Plans {
		cost := f.costUnder(f.Plans[i].Name, t, f.workloads)
		if today > 0 {
			f.Plans[i].CostPercent = new(math.Round(1000*cost/today) / 10)
		}
		if today > 0 && t.isMoney {
			f.Plans[i].CostPerMonth, f.Cost.Currency = new(math.Round(100*cost)/100), &f.Currency
		}
	}
	after := f.Plans[len(f.Plans)-1]
	f.Cost = Cost{f.Cost.Currency, f.Plans[0].CostPerMonth, after.CostPerMonth, after.CostPercent}
	return nil
}

func (f *forecaster) findTariff() (t tariff, err error) {
	const advisorsMedian = 0.66
	t, source := tariff{core: 1, gib: 1 / check.GiBPerCore, discount: advisorsMedian},
		"the median of AWS's advisor in us-east-1; set --discount"
	var machines []prices.Machine
	if f.Machines != nil {
		if machines, err = f.pricedMachines(); err != nil {
			return t, err
		}
	}
	withSpot := lists.Where(machines, func(m prices.Machine) bool { return m.Spot > 0 })
	switch {
	case f.Discount != nil:
		t.discount, source = *f.Discount/100, "--discount"
	case len(withSpot) > 0:
		t.discount = 1 - sum(withSpot, func(m prices.Machine) float64 { return m.Spot })/sum(withSpot,
			func(m prices.Machine) float64 { return m.OnDemand })
		source = "the catalog"
	case f.Advisor != nil:
		advised, err := f.advised()
		if err != nil {
			return t, err
		}
		t.discount, source = sum(advised, func(a advice) float64 { return a.SavingPercent })/100/float64(len(advised)),
			"AWS's Spot Instance Advisor"
	}
	f.assume("Discount of spot nodes", percent(t.discount), source)
	switch {
	case f.CorePrice != nil:
		t.core, t.gib, t.isMoney, source = *f.CorePrice, *f.GiBPrice, true,
			"--core-price and --gib-price, for what the pods request"
	case machines != nil:
		t, source = f.tariffOf(machines, t)
	default:
		f.assume("Prices", fmt.Sprintf("a core costs as much as %g GiB", check.GiBPerCore),
			"usual for general-purpose machines; set --prices")
		return t, nil
	}
	f.assume("Prices for an hour", fmt.Sprintf("%.4g %s for a core, %.4g for a GiB", t.core, f.Currency, t.gib),
		source)
	return t, nil
}

func sum[T any](items []T, valueOf func(T) float64) (total float64) {
	for _, item := range items {
		total += valueOf(item)
	}
	return total
}

// pricedMachines lists those of the spot nodes. If they have no type, it takes one of middle price.
func (f *forecaster) pricedMachines() (machines []prices.Machine, err error) {
	types := f.nodes.machineTypes()
	for _, name := range types {
		if m, known := f.Machines[name]; known {
			machines = append(machines, m)
		} else if len(f.MachineTypes) > 0 {
			return nil, errkind.BadInput("--prices has no price for the machine type %q in this region", name)
		}
	}
	if len(machines) > 0 {
		return machines, nil
	}
	general := lists.Where(slices.Collect(maps.Values(f.Machines)), func(m prices.Machine) bool { return !m.Accelerated })
	if len(types) > 0 || len(general) == 0 {
		return nil,
			errkind.BadInput("--prices has no price for the machine types of the nodes (%s); name others with --machine-type",
				cmp.Or(say.Some(types, 5), "none is known"))
	}
	slices.SortFunc(general, func(a, b prices.Machine) int {
		return cmp.Or(cmp.Compare(unitPrice(a), unitPrice(b)), cmp.Compare(a.Type, b.Type))
	})
	median := general[(len(general)-1)/2]
	f.assume("Machine type for the prices", median.Type, "the catalog's median price for a core; set --machine-type")
	return []prices.Machine{median}, nil
}

func unitPrice(m prices.Machine) float64 {
	return m.OnDemand / check.Demand{CPUCores: m.CPU, MemoryGiB: m.MemoryGiB}.Cost()
}

// tariffOf makes today's cost equal the bill for the cluster's nodes, idle room included. With no such nodes, it
// prices only the requests.
func (f *forecaster) tariffOf(machines []prices.Machine, t tariff) (_ tariff, source string) {
	unit, source := sum(machines, unitPrice)/float64(len(machines)), "the catalog, for what the pods request"
	var bill float64
	unknown := sets.New[string]()
	for _, node := range lists.Where(f.Set.Cluster.Nodes.Sorted(), func(n *snapshot.Node) bool {
		return !n.ControlPlane()
	}) {
		m, known := f.Machines[node.MachineType()]
		if !known {
			m.OnDemand = unit * check.DemandOf(node.Allocatable).Cost()
			unknown.Insert(cmp.Or(node.MachineType(), "(not labelled)"))
		}
		bill += either(provider.Identify(node).Spot, either(m.Spot > 0 && f.Discount == nil, m.Spot,
			m.OnDemand*(1-t.discount)), m.OnDemand)
	}
	if requests := f.costUnder(AsItIs, t, f.all); bill > 0 && requests > 0 {
		unit, source = bill*history.HoursPerMonth/requests, "the catalog's bill for the nodes, shared out by requests"
		if len(unknown) > 0 {
			f.note("The catalog has no price for %s. Such nodes are priced by their size, like the others.",
				say.Some(sets.List(unknown), 5))
		}
	}
	return tariff{unit, unit / check.GiBPerCore, t.discount, true}, source
}
