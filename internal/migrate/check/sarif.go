package check

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/output/report"
)

// These types are the part of SARIF 2.1.0 that code scanning reads.
// https://docs.github.com/en/code-security/reference/code-scanning/sarif-files/sarif-support

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
}

type sarifInvocation struct {
	Successful    bool                `json:"executionSuccessful"`
	Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
}

type sarifNotification struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifRule struct {
	ID    string    `json:"id"`
	Short sarifText `json:"shortDescription"`
	Full  sarifText `json:"fullDescription"`
	Help  sarifText `json:"help"`
}

type sarifResult struct {
	RuleID        string            `json:"ruleId"`
	RuleIndex     int               `json:"ruleIndex"`
	Level         string            `json:"level"`
	Message       sarifText         `json:"message"`
	Locations     []sarifLocation   `json:"locations"`
	Fingerprints  map[string]string `json:"partialFingerprints"`
	BaselineState string            `json:"baselineState,omitempty"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
	Logical []sarifName `json:"logicalLocations"`
}

type sarifName struct {
	Name string `json:"fullyQualifiedName"`
}

var sarifLevels = map[result.Severity]string{result.Error: "error", result.Warning: "warning", result.Info: "note"}

// sarifEscaper keeps text from being read as an embedded link.
var sarifEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)

func sarifMessage(text string) sarifText { return sarifText{sarifEscaper.Replace(render.Safe(text))} }

func (r *Report) sarif() sarifLog {
	run := sarifRun{Invocations: []sarifInvocation{r.sarifInvocation()}, Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "spotchaos", []sarifRule{}
	for _, f := range r.Findings {
		if f.Waived != "" {
			continue // GitHub ignores suppressions, and would open an alert
		}
		i := slices.IndexFunc(driver.Rules, func(listed sarifRule) bool { return listed.ID == f.Rule })
		if i < 0 {
			known := rule.Named(f.Rule)
			i = len(driver.Rules)
			driver.Rules = append(driver.Rules, sarifRule{
				ID: known.Name, Short: sarifText{known.Summary()}, Full: sarifText{known.Doc}, Help: sarifText{known.Doc},
			})
		}
		out := sarifResult{
			RuleID: f.Rule, RuleIndex: i, Level: sarifLevels[f.Severity],
			Message: sarifMessage(f.Message + " Fix: " + f.Fix), Locations: []sarifLocation{locationOf(f.Finding)},
			Fingerprints: map[string]string{"spotchaos/v1": identity(f.Finding, r.nameIfSeveral(f.Environment))},
		}
		if f.Baseline {
			out.BaselineState = "unchanged"
		}
		run.Results = append(run.Results, out)
	}
	return sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}
}

// sarifInvocation holds what must not become an alert: that nothing was checked, and the waived findings.
func (r *Report) sarifInvocation() sarifInvocation {
	invocation := sarifInvocation{Successful: r.Verdict != result.Inconclusive}
	notify := func(level, text string) {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{level, sarifMessage(text)})
	}
	if !invocation.Successful {
		notify("error", r.Reason)
	}
	for _, f := range r.Findings {
		if f.Waived != "" {
			notify("note", f.Rule+" is waived for "+report.FindingSubject(f.Finding)+": "+f.Waived)
		}
	}
	return invocation
}

// locationOf always gives a file and a line, because GitHub rejects the whole upload if one result has none.
// For a finding that is in no file, the name of its object stands in for the path.
func locationOf(f result.Finding) sarifLocation {
	subject := report.FindingSubject(f)
	uri := url.URL{Path: subject}
	if f.File != "" && f.File != manifest.StdinName {
		uri.Path = filepath.ToSlash(filepath.Clean(f.File))
		if filepath.IsAbs(f.File) {
			uri.Scheme = "file"
		}
	}
	location := sarifLocation{Logical: []sarifName{{subject}}}
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = uri.String(), max(f.Line, 1)
	return location
}
