package report

import (
	"cmp"

	"github.com/spotchaos/spotchaos/chaos/result"
)

var phaseLabels = map[result.PhaseName]string{
	result.PhaseDetection:  "dead node unnoticed",
	result.PhaseToleration: "tolerating the dead node",
	result.PhaseOldPod:     "waiting for the old pod",
	result.PhaseNode:       "waiting for a node",
	result.PhaseVolumes:    "attaching volumes",
	result.PhasePulling:    "pulling the image",
	result.PhaseInit:       "init containers",
	result.PhaseReadiness:  "becoming ready",

	result.PhaseReadinessGate: "waiting for a readiness gate",
}

// PhaseLabel names a phase for a reader.
func PhaseLabel(name result.PhaseName) string { return cmp.Or(phaseLabels[name], string(name)) }
