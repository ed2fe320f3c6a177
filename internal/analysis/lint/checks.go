// Package lint holds the rules about manifests: it says whether each workload may move to spot nodes, before any drill.
package lint

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spotchaos/spotchaos/internal/analysis/rule"
)

// workloadChecks read one workload at a time. They run in parallel, so they must change nothing.
var workloadChecks = map[*rule.Rule]func(*candidate) *rule.Finding{
	rule.LocalData:          checkLocalData,
	rule.WebhookDeadlock:    checkWebhookDeadlock,
	rule.WebhookDown:        checkWebhookDown,
	rule.QuorumLoss:         checkQuorumLoss,
	rule.ClassLabelConflict: checkClassLabelConflict,
	rule.ClassDiskType:      checkClassDiskType,
	rule.DatabasePrimary:    checkDatabasePrimary,
	rule.UnreplicatedState:  checkUnreplicatedState,
	rule.MetricsHistory:     checkMetricsHistory,
	rule.BarePod:            checkBarePod,
	rule.JobRetries:         checkJobRetries,
	rule.LoneReplica:        checkLoneReplica,
	rule.ReplicasTogether:   checkReplicasTogether,
	rule.NotEvicted:         checkNotEvicted,
	rule.NodeUnnoticed:      checkNodeUnnoticed,
	rule.PinnedToNode:       checkPinnedToNode,
	rule.VolumeZone:         checkVolumeZone,
	rule.SpreadBlocks:       checkSpreadBlocks,
	rule.UntoleratedTaint:   checkUntoleratedTaint,
	rule.NodeSelector:       checkNodeSelector,
	rule.NoNodePool:         checkNoNodePool,
	rule.SpotOnly:           checkSpotOnly,
	rule.LivenessKills:      checkLivenessKills,
	rule.BudgetOverlap:      checkBudgetOverlap,
	rule.BudgetBlocks:       checkBudgetBlocks,
	rule.BudgetMissing:      checkBudgetMissing,
	rule.ShutdownTooLong:    checkShutdownTooLong,
	rule.PlatformPod:        checkPlatformPod,
	rule.ClassMovesState:    checkClassMovesState,
	rule.UnknownState:       checkUnknownState,
	rule.NoReadiness:        checkNoReadiness,
	rule.NoPreStop:          checkNoPreStop,
	rule.PreStopTooShort:    checkPreStopTooShort,
	rule.SidecarStopsFirst:  checkSidecarStopsFirst,
	rule.PreStopUnknown:     checkPreStopUnknown,
	rule.CPUStarvedStart:    checkCPUStarvedStart,
	rule.PinnedOffSpot:      checkPinnedOffSpot,
	rule.BadAnnotation:      checkBadAnnotation,
}

var workloadRules = slices.SortedFunc(maps.Keys(workloadChecks), rule.Compare)

// clusterChecks read the whole input.
var clusterChecks = map[*rule.Rule]func(*checkContext) []rule.Finding{
	rule.DNSOnSpot:          checkDNSOnSpot,
	rule.NoOnDemandPool:     checkNoOnDemandPool,
	rule.NoNoticeHandler:    checkNoNoticeHandler,
	rule.NoGracefulShutdown: checkNoGracefulShutdown,
	rule.ClassInvalid:       eachClass(checkClassInvalid),
	rule.NoFallback:         checkNoFallback,
	rule.LowDiversity:       checkLowDiversity,
	rule.ClassDefault:       eachClass(checkClassDefault),
	rule.BoostMisses:        checkBoostMisses,
	rule.StaysOnDemand:      checkStaysOnDemand,
	rule.NotChecked:         checkNotChecked,
}

func (s *checkContext) clusterFindings() (findings []rule.Finding) {
	for _, r := range rule.All {
		if check := clusterChecks[r]; check != nil {
			findings = append(findings, r.Own(check(s)...)...)
		}
	}
	return findings
}

func (c *candidate) findings() (findings []rule.Finding) {
	for _, r := range workloadRules {
		if f := c.check(r); f != nil {
			findings = append(findings, *f)
		}
	}
	return findings
}

// check is nil if the rule has nothing to say about the workload.
func (c *candidate) check(r *rule.Rule) *rule.Finding {
	check := workloadChecks[r]
	if check == nil || len(c.Spec.Containers) == 0 {
		return nil
	}
	f := check(c)
	if f == nil {
		return nil
	}
	f.Rule, f.Severity = r, cmp.Or(f.Severity, r.Severity)
	return f.On(c.Subject)
}
