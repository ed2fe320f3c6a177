package report

import (
	"fmt"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/say"
)

func tiles(res *result.Result) []Tile {
	s := res.Summary
	if s.Victims == 0 {
		return nil
	}
	recovery := podSpreads(res)[0]
	all := []Tile{
		{
			Tone: harmTone(s.Recovered < s.Victims, false), Label: "Pods recovered",
			Value: fmt.Sprintf("%d of %d", s.Recovered, s.Victims),
		},
		{Label: "Median pod recovery", Value: recovery.percentile(recovery.P50)},
	}
	if len(res.Workloads) > 0 {
		all = append(all, slowestTile(res))
	}
	return slices.Concat([]Tile{requestTile(res)}, all, serviceTiles(res))
}

// slowestTile is of a workload, which takes longer than any of its pods when they are disrupted one after another.
func slowestTile(res *result.Result) Tile {
	w := worstFirst(Workloads(res), func(w WorkloadOutcome) []float64 {
		return []float64{oneIf(w.Missing > 0), oneIf(w.Blocked > 0), result.LowerBound(w.RecoverySeconds, w.RecoveryNote)}
	})[0]
	return Tile{harmTone(w.Missing+w.Blocked > 0, false), "Slowest recovery", w.Recovery(), WorkloadName(w.Workload)}
}

// serviceTiles gives the longest gap and, if there was one, the longest dead endpoint.
func serviceTiles(res *result.Result) []Tile {
	if len(res.Services) == 0 {
		return nil
	}
	missed := missedSubjects(res)
	worst := func(label string, of func(result.Service) (*float64, *result.Note)) Tile {
		s := worstFirst(res.Services, func(s result.Service) []float64 { return []float64{result.LowerBound(of(s))} })[0]
		tile := Tile{Label: label, Value: render.Time(of(s))}
		if result.LowerBound(of(s)) > 0 {
			tile.Tone, tile.Note = harmTone(missed[serviceName(s)], true), say.Subject(s.Namespace, s.Name)
		}
		return tile
	}
	gap := worst("Longest Service gap", func(s result.Service) (*float64, *result.Note) { return s.GapSeconds, s.GapNote })
	dead := worst("Dead endpoint", func(s result.Service) (*float64, *result.Note) {
		return s.DeadEndpointSeconds, s.DeadEndpointNote
	})
	if dead.Tone == render.Plain {
		return []Tile{gap}
	}
	return []Tile{gap, dead}
}
