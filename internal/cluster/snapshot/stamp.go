package snapshot

import "time"

// Stamp is one of the API's times, which are whole seconds, in a third of a time.Time's room. 0 is none.
type Stamp int64

// StampOf cuts a time to the second.
func StampOf(t time.Time) Stamp {
	if t.IsZero() {
		return 0
	}
	return Stamp(t.Unix())
}

// Time is in UTC, and zero for none.
func (s Stamp) Time() time.Time {
	if s == 0 {
		return time.Time{}
	}
	return time.Unix(int64(s), 0).UTC()
}

// Sub is the time from an earlier stamp.
func (s Stamp) Sub(earlier Stamp) time.Duration { return s.Time().Sub(earlier.Time()) }

// MarshalText writes RFC 3339.
func (s Stamp) MarshalText() ([]byte, error) { return s.Time().MarshalText() }

// UnmarshalText reads RFC 3339.
func (s *Stamp) UnmarshalText(text []byte) error {
	var t time.Time
	err := t.UnmarshalText(text)
	*s = StampOf(t)
	return err
}
