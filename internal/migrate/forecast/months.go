package forecast

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// drawnMonths is how many months are simulated for a range.
const drawnMonths = 1000

// months simulates downtime at one rate. Each month has its own true rate, which all Services share.
type months struct {
	seed    uint64
	factors []float64
	// known remembers the months of Services that are alike.
	known map[string][]float64
}

func newMonths(r rate, seed uint64) *months {
	m, random := &months{seed: seed, known: map[string][]float64{}}, rand.New(rand.NewPCG(seed, 2))
	variance := r.variance + drift*drift
	for range drawnMonths {
		m.factors = append(m.factors, gamma(random, 1/variance)*variance)
	}
	return m
}

// downtimes has one for each month. Every Service draws the same random numbers, so its range does not depend on the
// others, and Services that are alike have their bad months together, as they would on shared nodes.
func (m *months) downtimes(events []event) []float64 {
	key := fmt.Sprint(events)
	if m.known[key] == nil {
		random, seconds := rand.New(rand.NewPCG(m.seed, 3)), make([]float64, drawnMonths)
		for _, e := range events {
			for i, factor := range m.factors {
				seconds[i] = min(seconds[i]+poisson(random, e.perMonth*factor)*e.seconds, month)
			}
		}
		m.known[key] = seconds
	}
	return m.known[key]
}

// rangeOf holds 90% of the months. It is widened to hold the mean, which a very rare loss can leave outside.
func rangeOf(downtimes []float64, mean float64) (low, high float64) {
	sorted := slices.Sorted(slices.Values(downtimes))
	return min(sorted[len(sorted)*5/100], mean), max(sorted[len(sorted)*95/100], mean)
}

// gamma has the scale 1. The method is that of Marsaglia and Tsang: https://doi.org/10.1145/358407.358414
func gamma(random *rand.Rand, shape float64) float64 {
	if shape < 1 {
		return gamma(random, shape+1) * math.Pow(random.Float64(), 1/shape)
	}
	for d := shape - 1.0/3; ; {
		x := random.NormFloat64()
		if v := math.Pow(1+x/math.Sqrt(9*d), 3); v > 0 && math.Log(random.Float64()) < x*x/2+d-d*v+d*math.Log(v) {
			return d * v
		}
	}
}

func poisson(random *rand.Rand, mean float64) (count float64) {
	const nearlyNormal = 30
	if mean > nearlyNormal {
		return max(math.Round(mean+math.Sqrt(mean)*random.NormFloat64()), 0)
	}
	for elapsed := random.ExpFloat64(); elapsed < mean; elapsed += random.ExpFloat64() {
		count++
	}
	return count
}
