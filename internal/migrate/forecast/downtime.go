package forecast

import (
	"cmp"
	"math"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/say"
)

// outlook is some downtime at each rate.
type outlook struct {
	means  []float64
	months [][]float64
}

func newOutlook(rates int) outlook {
	o := outlook{means: make([]float64, rates)}
	for range rates {
		o.months = append(o.months, make([]float64, drawnMonths))
	}
	return o
}

func (o outlook) add(more outlook) {
	for i := range o.means {
		o.means[i] += more.means[i]
		for m, seconds := range more.months[i] {
			o.months[i][m] += seconds
		}
	}
}

func (o outlook) estimate() Estimate {
	last := len(o.means) - 1
	low, _ := rangeOf(o.months[0], o.means[0])
	_, high := rangeOf(o.months[last], o.means[last])
	return estimateOf(o.means, low, high)
}

func estimateOf(means []float64, low, high float64) Estimate {
	e := Estimate{Low: say.Thousandths(low), High: say.Thousandths(high), ByRate: lists.Map(means, say.Thousandths)}
	if len(means) == 1 {
		e.Expected, e.ByRate = &e.ByRate[0], nil
	}
	return e
}

// means has one value for each rate.
func (e Estimate) means() []float64 {
	if e.Expected != nil {
		return []float64{*e.Expected}
	}
	return e.ByRate
}

func (e Estimate) middle() float64 { return e.means()[len(e.means())/2] }

func (f *forecaster) forecastDowntime() {
	simulated := lists.Map(f.rates, func(r rate) *months { return newMonths(r, f.Input.Seed) })
	otherType, otherZone := f.nodes.withAnotherType(), f.nodes.withAnotherZone()
	f.Services = []Service{}
	for _, plan := range []PlanName{AsItIs, MovedAsItIs, FixedAndMoved} {
		total := newOutlook(len(f.rates))
		for _, b := range f.backendsOf(plan) {
			var own outlook
			for i, r := range f.rates {
				events := f.eventsOf(*b, f.nodes, r)
				own.means, own.months = append(own.means, min(expected(events), month)),
					append(own.months, simulated[i].downtimes(events))
			}
			if total.add(own); plan == f.Plan {
				f.Services = append(f.Services, f.serviceOf(b, own.estimate(), f.bestChange(*b, otherType, otherZone)))
			}
		}
		f.Plans = append(f.Plans, Plan{Name: plan, Downtime: total.estimate()})
	}
	slices.SortFunc(f.Services, func(a, b Service) int {
		return cmp.Or(cmp.Compare(b.Downtime.middle(), a.Downtime.middle()), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name))
	})
	f.noteSilentLosses()
	f.judge()
}

func (f *forecaster) serviceOf(b *backend, downtime Estimate, best *Change) Service {
	s := Service{
		Namespace: b.namespace, Name: b.name, Basis: b.basis, Downtime: downtime, AtLeast: b.atLeast && b.pods > 0,
		Pods: b.pods + b.elsewhere, PodsOnSpot: b.pods, BestChange: best,
	}
	if downtime.Expected != nil {
		s.AvailabilityPercent = new(availability(*downtime.Expected))
	}
	return s
}

// availability rounds down, so that some downtime never shows as 100%.
func availability(downtime float64) float64 { return math.Floor(1e8*(1-downtime/month)) / 1e6 }

// noteSilentLosses shows what the share of 0, for which there is no evidence, leaves out.
func (f *forecaster) noteSilentLosses() {
	if f.NoNotice != nil || f.noNotice > 0 {
		return
	}
	totalAt := func(share float64) (seconds float64) {
		trial := *f
		trial.noNotice = share
		for _, b := range f.backendsOf(f.Plan) {
			seconds += expected(trial.eventsOf(*b, f.nodes, f.middleRate()))
		}
		return seconds
	}
	if none := totalAt(0); none > 0 && totalAt(0.05) >= 1.1*none {
		f.note("Every preemption is taken to come with its notice. If 1 in 20 did not, the downtime would be %s times as "+
			"long.", say.Number(totalAt(0.05)/none))
	}
}

// judge fails a Service that misses the SLO even at the lowest rate, and passes one that holds it even at the highest.
func (f *forecaster) judge() {
	if f.SLO == nil {
		return
	}
	verdicts := []result.Verdict{result.Pass, result.Inconclusive, result.Fail}
	f.Verdict = either(len(f.Services) > 0, result.Pass, result.Inconclusive)
	for i := range f.Services {
		s := &f.Services[i]
		switch means := s.Downtime.means(); {
		case availability(means[0]) < *f.SLO:
			s.Verdict = result.Fail
		case availability(means[len(means)-1]) < *f.SLO || s.AtLeast:
			s.Verdict = result.Inconclusive
		default:
			s.Verdict = result.Pass
		}
		f.Verdict = verdicts[max(slices.Index(verdicts, f.Verdict), slices.Index(verdicts, s.Verdict))]
	}
}
