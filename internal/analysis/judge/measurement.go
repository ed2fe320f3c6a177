package judge

import (
	"slices"
	"time"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
)

// moment is when something happened. at is the best estimate, and the true time is between earliest and latest.
type moment struct{ at, earliest, latest time.Duration }

var notYet = exactly(never)

func exactly(at time.Duration) moment { return moment{at, at, at} }

func (m moment) happened() bool { return m.at < never }

func earlier(a, b moment) moment {
	return moment{min(a.at, b.at), min(a.earliest, b.earliest), min(a.latest, b.latest)}
}

func (m moment) best() time.Duration    { return m.at }
func (m moment) soonest() time.Duration { return m.earliest }

// after narrows a moment with the fact that it cannot be before its cause.
func (m moment) after(cause moment) moment {
	if !m.happened() || !cause.happened() {
		return m
	}
	return moment{max(m.at, cause.at), max(m.earliest, cause.earliest), max(m.latest, cause.at)}
}

// seen turns the arrival time of a watch event into a moment. During a watch gap the change may be older. The API's
// own time, which may be zero, is then the best estimate if it falls inside the gap.
func (rec *recording) seen(watch record.Watch, stamp time.Duration, apiTime time.Time) moment {
	i := slices.IndexFunc(rec.watchGaps[watch], func(s span) bool { return s.Contains(stamp) })
	if i < 0 {
		return moment{stamp, stamp - rec.unseenLag(watch, stamp), stamp}
	}
	m := moment{stamp, rec.watchGaps[watch][i].From, stamp}
	if !apiTime.IsZero() && m.latest-m.earliest > time.Second && !rec.uncorrectedDelays.Contains(stamp) {
		const half = time.Second / 2 // the API cuts its times to the second
		bridged := rec.Offset(apiTime) - rec.Header.ServerAhead + half
		if m.earliest-half <= bridged && bridged <= m.latest+half {
			m.at = min(max(bridged, m.earliest), m.latest)
		}
	}
	return m
}

// unseenLag is how late a change may be that came outside of any known delay.
func (rec *recording) unseenLag(watch record.Watch, stamp time.Duration) time.Duration {
	i := slices.IndexFunc(rec.Bursts(), func(b timeline.Burst) bool { return b.Contains(stamp) })
	if watch != record.Pods || i < 0 {
		return 0
	}
	return rec.Bursts()[i].MostLag
}

// watchedUntil is the latest moment up to which a watch is known to have shown everything.
func (rec *recording) watchedUntil(watch record.Watch) time.Duration {
	if gap := rec.watchGaps[watch]; len(gap) > 0 && gap[len(gap)-1].Contains(rec.Now+1) {
		return min(gap[len(gap)-1].From, rec.Now)
	}
	return rec.Now
}

// measurement is a duration between least and most. If known is set, value is the best estimate.
type measurement struct {
	value, least, most time.Duration
	known              bool
	modelled           bool
	reason             string
}

func measured(d time.Duration) measurement {
	return measurement{value: d, least: d, most: d, known: true}
}

func unmeasured(reason string) measurement { return measurement{most: never, reason: reason} }

// between is the time from one moment to another; unended says why the second may not have come.
func (rec *recording) between(from, to moment, unended string) measurement {
	switch {
	case !from.happened():
		return unmeasured(unended)
	case !to.happened():
		f := unmeasured(unended)
		f.least = max(rec.watchedUntil(record.Pods)-from.latest, 0)
		return f
	}
	to = to.after(from)
	return measurement{
		value: to.at - from.at, least: max(to.earliest-from.latest, 0), most: to.latest - from.earliest, known: true,
	}
}

// plus adds a time that the real event would take, and the drill did not.
func (f measurement) plus(d time.Duration, reason string) measurement {
	f.value, f.least, f.most = f.value+d, f.least+d, min(f.most+d, never)
	f.modelled = true
	if f.known {
		f.reason = reason
	}
	return f
}

// longest is the greatest of some measurements, and unknown if any is.
func longest(measurements []measurement) measurement {
	all := measured(0)
	for _, f := range measurements {
		if f.reason != "" && ((all.known && !f.known) || all.reason == "") {
			all.reason = f.reason
		}
		all.value, all.least, all.most = max(all.value, f.value), max(all.least, f.least), max(all.most, f.most)
		all.known, all.modelled = all.known && f.known, all.modelled || f.modelled
	}
	return all
}

// bestKnown is the best reading, or the lower bound where there is none.
func (f measurement) bestKnown() time.Duration {
	if f.known {
		return f.value
	}
	return f.least
}

func (f measurement) approximate() bool { return f.known && f.most < never && f.least != f.most }

// export gives the measurement as a result holds it.
func (f measurement) export() (*float64, *result.Note) {
	note := result.Note{Reason: f.reason, Approximate: f.approximate(), Modelled: f.modelled}
	if f.least != f.most && (f.least > 0 || f.known) {
		note.AtLeastSeconds = new(seconds(f.least))
	}
	if (f.least != f.most || !f.known) && f.most < never {
		note.AtMostSeconds = new(seconds(f.most))
	}
	switch {
	case !f.known:
		return nil, &note
	case note == result.Note{}:
		return new(seconds(f.value)), nil
	}
	return new(seconds(f.value)), &note
}

// spread ranks what is unknown above all else.
func spread(measurements []measurement) result.Spread {
	s := result.Spread{Count: len(measurements)}
	var values []time.Duration
	for _, f := range measurements {
		if f.known {
			values = append(values, f.value)
		}
		s.Approximate = s.Approximate || f.approximate()
	}
	slices.Sort(values)
	s.Unfinished = s.Count - len(values)
	percentile := func(p int) *float64 {
		rank := (p*s.Count + 99) / 100
		if rank == 0 || rank > len(values) {
			return nil
		}
		return new(seconds(values[rank-1]))
	}
	s.P50, s.P95, s.P99, s.Max = percentile(50), percentile(95), percentile(99), percentile(100)
	return s
}
