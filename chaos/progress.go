package chaos

import (
	"github.com/spotchaos/spotchaos/chaos/result"
)

// Progress is the state of a run that has not ended.
type Progress struct {
	Stage Stage
	// WaitingFor is for people to read, and its wording may change. It is empty if the run waits for nothing.
	WaitingFor string
	// Result is the result so far.
	Result *result.Result
}

// Stage is what a run is doing.
type Stage string

// The stages of a run. Those after the baseline can repeat.
const (
	StageBaseline   Stage = "baseline"   // Probes are running, and nothing is disrupted yet.
	StageDisrupting Stage = "disrupting" // A method is stopping pods.
	StageRecovering Stage = "recovering" // The run waits for the workloads to recover.
	StageWaiting    Stage = "waiting"    // A step waits for a duration, a key or the return to spot.
	StageRestoring  Stage = "restoring"  // A step is uncordoning the nodes.
)
