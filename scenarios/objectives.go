package scenarios

import (
	"strings"
	"time"
)

// Limits are the most that a workload, and the Services in front of it, may suffer.
type Limits struct {
	// MaxRecovery bounds each pod's recoverySeconds. By default only the timeout does.
	MaxRecovery *Duration `json:"maxRecovery,omitempty"`
	// MaxPending bounds each replacement's pendingSeconds.
	MaxPending *Duration `json:"maxPending,omitempty"`
	// MaxGap bounds the gapSeconds of Services and workloads. By default it is 0, for Services only.
	MaxGap *Duration `json:"maxGap,omitempty"`
	// MaxDeadEndpoint bounds each Service's deadEndpointSeconds. Default 2s.
	MaxDeadEndpoint *Duration `json:"maxDeadEndpoint,omitempty"`
}

// Objectives decide the verdict.
type Objectives struct {
	Limits
	// MaxProbeErrors bounds each probe's failures. By default a probe may do no worse than its baseline.
	MaxProbeErrors *int `json:"maxProbeErrors,omitempty" jsonschema:"minimum=0"`
	// Workloads sets other limits for single workloads.
	Workloads []WorkloadLimits `json:"workloads,omitempty"`
}

// Subject names a workload.
type Subject struct {
	// Namespace is any namespace if left out.
	Namespace string `json:"namespace,omitempty"`
	// Workload is "Kind/name", or a name of any kind.
	Workload string `json:"workload"`
}

// Matches reports whether s names the workload "Kind/name".
func (s Subject) Matches(namespace, workload string) bool {
	kind, name, _ := strings.Cut(workload, "/")
	wantKind, wantName, hasKind := strings.Cut(s.Workload, "/")
	if !hasKind {
		wantKind, wantName = kind, s.Workload
	}
	return (s.Namespace == "" || s.Namespace == namespace) && strings.EqualFold(wantKind, kind) && wantName == name
}

// WorkloadLimits replace the scenario's limits for one workload.
type WorkloadLimits struct {
	Subject
	Limits
}

// Waiver turns one workload's misses into warnings.
type Waiver struct {
	Subject
	Reason string `json:"reason"`
	// Expires is the last day on which the waiver holds, as YYYY-MM-DD in UTC.
	Expires string `json:"expires,omitempty"`
}

// Expired reports whether the waiver's last day is over at the given time.
func (w Waiver) Expired(at time.Time) bool {
	return w.Expires != "" && at.UTC().Format(time.DateOnly) > w.Expires
}

// Abort ends a run early and restores the nodes when a limit is exceeded.
type Abort struct {
	// Gap bounds any one workload's or Service's gap. Default none, or 30s in a scheduled run.
	Gap *Duration `json:"gap,omitempty"`
	// Pending bounds the number of replacements that the scheduler has no node for. Default none, or 20 in a
	// scheduled run.
	Pending *int `json:"pending,omitempty" jsonschema:"minimum=0"`
	// ProbeErrors bounds any one probe's failures. Default none, or 20 in a scheduled run.
	ProbeErrors *int `json:"probeErrors,omitempty" jsonschema:"minimum=0"`
	// PromQL aborts as soon as its query returns anything, as an alert would fire.
	PromQL *PromQL `json:"promql,omitempty"`
}

// Guards bound the harm that a run can do.
type Guards struct {
	// MaxNodes limits the nodes that are disrupted at the same time, unless they are named. Default 5.
	MaxNodes *int `json:"maxNodes,omitempty" jsonschema:"minimum=1"`
	// MaxPercent limits their share of the spot nodes, rounded up. Default 50.
	MaxPercent *int `json:"maxPercent,omitempty" jsonschema:"minimum=1,maximum=100"`
	// AllowLastNode lets a run disrupt the last schedulable node.
	AllowLastNode bool `json:"allowLastNode,omitempty"`
	// IgnoreOptOut lets a run disrupt nodes that an annotation protects.
	IgnoreOptOut bool `json:"ignoreOptOut,omitempty"`
}
