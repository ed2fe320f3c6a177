package check

import (
	"encoding/json"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/internal/say"
)

// Baseline holds the findings of an earlier check, each at its gravest severity.
type Baseline map[string]result.Severity

// identity outlasts a change of wording, file or line.
func identity(f result.Finding) string {
	if f.Rule == rule.DoubtfulInput.Name {
		return f.Rule + ":" + f.File
	}
	return f.Rule + ":" + say.Subject(f.Namespace, f.Workload)
}

// holds is false for a finding that has grown graver.
func (b Baseline) holds(f result.Finding) bool {
	severity, known := b[identity(f)]
	return known && rule.SeverityOrder(severity) <= rule.SeverityOrder(f.Severity)
}

// ReadBaseline reads the output of "check -o json".
func ReadBaseline(path string) (Baseline, error) {
	const remake = "make one with `spotchaos check -o json`"
	text, err := manifest.ReadFile(path)
	if err != nil {
		return nil, errkind.BadInput("--baseline: %w; %s", err, remake)
	}
	var earlier Report
	switch err := json.Unmarshal(text, &earlier); {
	case err != nil:
		return nil, errkind.BadInput("--baseline: %s is not a check's JSON (%w); %s", path, err, remake)
	case earlier.Kind != reportKind || earlier.APIVersion != result.APIVersion:
		return nil, errkind.BadInput("--baseline: %s is a %q of %q, and not a %s of %s; %s", path, earlier.Kind,
			earlier.APIVersion, reportKind, result.APIVersion, remake)
	}
	baseline := Baseline{}
	for _, f := range earlier.Findings {
		if rule.SeverityOrder(f.Severity) >= 0 && !baseline.holds(f.Finding) {
			baseline[identity(f.Finding)] = f.Severity
		}
	}
	return baseline, nil
}
