package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files
)

// Schedule says when, and where, a run may act. Outside the window a scheduled run is skipped, and any other is
// refused.
type Schedule struct {
	// TimeZone is an IANA name, such as Europe/Berlin. Default UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// Days lists weekdays or ranges of them, such as Mon-Thu. Default every day.
	Days []string `json:"days,omitempty"`
	// Hours is a range on the local clock, such as 10:00-16:00. Default all day.
	Hours string `json:"hours,omitempty"`
	// Blackouts lists local dates, or ranges such as 2027-12-20..2028-01-03.
	Blackouts []string `json:"blackouts,omitempty"`
	// MinNodeAge skips younger nodes. Default 30m in a scheduled run, and otherwise none.
	MinNodeAge *Duration `json:"minNodeAge,omitempty"`
	// Pause is the quiet time after a drill or a real preemption. Default 1h in a scheduled run, and otherwise none.
	Pause *Duration `json:"pause,omitempty"`
	// Allow lists workloads that a scheduled run may drill although harm is expected.
	Allow []Subject `json:"allow,omitempty"`
}

// Closed says why the window is closed at the given time, or returns "" if it is open.
// It compares what the local clock and calendar show, which keeps it right across daylight saving.
func (s Schedule) Closed(at time.Time) (string, error) {
	zone, err := time.LoadLocation(s.TimeZone)
	if err != nil {
		return "", fmt.Errorf("time zone %q is unknown; use an IANA name such as Europe/Berlin", s.TimeZone)
	}
	local := at.In(zone)
	blackout, err := anyHolds(s.Blackouts, local, inDates)
	if err != nil {
		return "", err
	}
	allowedDay, err := anyHolds(s.Days, local, inDays)
	if err != nil {
		return "", err
	}
	allowedHour, err := inHours(s.Hours, local)
	switch {
	case err != nil:
		return "", err
	case blackout:
		return fmt.Sprintf("%s is a blackout date in %s", local.Format(time.DateOnly), zone), nil
	case len(s.Days) > 0 && !allowedDay:
		return fmt.Sprintf("it is %s in %s, outside the window %s", local.Weekday(), zone, strings.Join(s.Days, ",")), nil
	case !allowedHour:
		return fmt.Sprintf("it is %s in %s, outside the window %s", local.Format("15:04"), zone, s.Hours), nil
	}
	return "", nil
}

func anyHolds(ranges []string, at time.Time, holds func(string, time.Time) (bool, error)) (bool, error) {
	found := false
	for _, r := range ranges {
		ok, err := holds(r, at)
		if err != nil {
			return false, err
		}
		found = found || ok
	}
	return found, nil
}

// bounds splits a range; a single value is both of its ends.
func bounds(text, separator string) (from, to string) {
	from, to, isRange := strings.Cut(text, separator)
	if !isRange {
		to = from
	}
	return strings.TrimSpace(from), strings.TrimSpace(to)
}

func inDates(dates string, at time.Time) (bool, error) {
	from, to := bounds(dates, "..")
	_, fromErr := time.Parse(time.DateOnly, from)
	_, toErr := time.Parse(time.DateOnly, to)
	if fromErr != nil || toErr != nil || from > to {
		return false, fmt.Errorf("blackout %q is not YYYY-MM-DD, or FIRST..LAST in that form", dates)
	}
	today := at.Format(time.DateOnly)
	return from <= today && today <= to, nil
}

func inDays(days string, at time.Time) (bool, error) {
	from, to := bounds(days, "-")
	first, last := weekday(from), weekday(to)
	if first < 0 || last < 0 {
		return false, fmt.Errorf("days %q is not a weekday, or a range such as Mon-Fri", days)
	}
	return (int(at.Weekday())-first+7)%7 <= (last-first+7)%7, nil
}

func weekday(name string) int {
	return slices.IndexFunc([]time.Weekday{0, 1, 2, 3, 4, 5, 6}, func(day time.Weekday) bool {
		return strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3])
	})
}

func inHours(hours string, at time.Time) (bool, error) {
	if hours == "" {
		return true, nil
	}
	from, to := bounds(strings.Replace(hours, "24:00", "00:00", 1), "-")
	opens, fromErr := time.Parse("15:04", from)
	closes, toErr := time.Parse("15:04", to)
	if fromErr != nil || toErr != nil || from == to {
		return false, fmt.Errorf("hours %q is not a range such as 10:00-16:00; leave it out for the whole day", hours)
	}
	const day = 24 * 60
	minute := func(t time.Time) int { return t.Hour()*60 + t.Minute() }
	return (minute(at)-minute(opens)+day)%day < (minute(closes)-minute(opens)+day)%day, nil
}
