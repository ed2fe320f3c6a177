package rule

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "class-invalid", Severity: result.Error, Topic: Platform, rank: 80,
	Doc: "GKE would reject the ComputeClass. A name must be a label value that does not begin with `gke` or " +
		"`autopilot`. " +
		"`priorityScore` runs from 1 to 1000, is on all rules or none, and is shared by at most three. " +
		"Some fields of a rule exclude each other. " +
		"`shutdownGracePeriodSeconds` is 0, 30 or 120, and only for spot rules.",
	checkCluster: eachClass(func(class *snapshot.Custom) *finding {
		faults := classFaults(class)
		if len(faults) == 0 {
			return nil
		}
		return found("GKE will reject the ComputeClass %s: %s.", class.Name, strings.Join(faults, "; ")).
			fixedBy(advise("Correct its metadata.name or spec.priorities accordingly."))
	}),
})

func classFaults(class *snapshot.Custom) (faults []string) {
	const highestScore, mostPerScore = 1000, 3
	fault := func(holds bool, format string, args ...any) {
		if holds {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	fault(reservedClassName(class.Name), "names that begin with gke or autopilot are reserved")
	fault(!patch.IsValidName(class.Name) || len(validation.IsValidLabelValue(class.Name)) > 0,
		"its name must be lower case, and fit for a label's value")
	rules := class.ComputeClass.Priorities
	scored, sharing := 0, map[int64]int{}
	for i, p := range rules {
		sized := p.MinCores > 0 || p.MinMemoryGb > 0
		fault(p.MachineType != "" && (p.MachineFamily != "" || sized),
			"priorities[%d] has machineType beside machineFamily, minCores or minMemoryGb", i)
		fault(len(p.NodePools) > 0 && (p.Family() != "" || sized || p.Spot != nil),
			"priorities[%d] has nodepools beside machine fields or spot", i)
		own := p.NodeSystemConfig.KubeletConfig.ShutdownSeconds
		fault(own != nil && !p.IsSpot(), "priorities[%d] has shutdownGracePeriodSeconds without spot: true", i)
		fault(!validShutdown(own), "the shutdownGracePeriodSeconds of priorities[%d] is not 0, 30 or 120", i)
		if p.Score != nil {
			scored++
			sharing[*p.Score]++
			fault(*p.Score < 1 || *p.Score > highestScore, "the priorityScore %d is not from 1 to %d", *p.Score, highestScore)
			fault(sharing[*p.Score] == mostPerScore+1, "more than %d rules have the priorityScore %d", mostPerScore, *p.Score)
		}
	}
	fault(scored > 0 && scored < len(rules), "only %d of its %d rules have a priorityScore", scored, len(rules))
	shared := sharedShutdown(class)
	fault(!validShutdown(shared), "the shutdownGracePeriodSeconds of priorityDefaults is not 0, 30 or 120")
	fault(shared != nil && !every(rules, snapshot.ClassPriority.IsSpot),
		"priorityDefaults has shutdownGracePeriodSeconds, but not every rule has spot: true")
	return faults
}

// validShutdown follows
// https://github.com/GoogleCloudPlatform/compute-class-api/blob/main/api/cloud.google.com/v1/types.go
func validShutdown(seconds *int32) bool {
	return seconds == nil || slices.Contains([]int32{0, 30, 120}, *seconds)
}

func sharedShutdown(class *snapshot.Custom) *int32 {
	return class.ComputeClass.PriorityDefaults.NodeSystemConfig.KubeletConfig.ShutdownSeconds
}

func reservedClassName(name string) bool {
	return strings.HasPrefix(name, "gke") || strings.HasPrefix(name, "autopilot")
}
