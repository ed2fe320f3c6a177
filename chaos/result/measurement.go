package result

// Note qualifies the measurement beside it. A measurement with no note was measured exactly.
type Note struct {
	Reason         string   `json:"reason,omitempty"`
	AtLeastSeconds *float64 `json:"atLeastSeconds,omitempty"`
	AtMostSeconds  *float64 `json:"atMostSeconds,omitempty"`
	// Approximate marks a measurement whose start or end was not seen when it happened.
	Approximate bool `json:"approximate,omitempty"`
	// Modelled marks a measurement that says what the real event would have given.
	Modelled bool `json:"modelled,omitempty"`
}

// Spread holds nearest-rank percentiles. A time that never ended ranks above all others. A percentile is nil if it
// falls on such a time, or if Count is 0.
type Spread struct {
	Count      int      `json:"count"`
	Unfinished int      `json:"unfinished"`
	P50        *float64 `json:"p50"`
	P95        *float64 `json:"p95"`
	P99        *float64 `json:"p99"`
	Max        *float64 `json:"max"`
	// Approximate is set if any measurement in the spread is.
	Approximate bool `json:"approximate,omitempty"`
}

// Interval is a stretch of a run.
type Interval struct {
	FromAtSeconds float64 `json:"fromAtSeconds"`
	ToAtSeconds   float64 `json:"toAtSeconds"`
	Reason        string  `json:"reason,omitempty"`
}

// Level is a count that holds from its moment until the next Level's.
type Level struct {
	AtSeconds float64 `json:"atSeconds"`
	Count     int     `json:"count"`
}

// LowerBound is the time that a measurement is known to have reached: its value, else its
// lower bound, else 0.
func LowerBound(seconds *float64, note *Note) float64 {
	switch {
	case seconds != nil:
		return *seconds
	case note != nil && note.AtLeastSeconds != nil:
		return *note.AtLeastSeconds
	}
	return 0
}
