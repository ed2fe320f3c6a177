package rule

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "quota", Severity: result.Warning, Topic: Place, rank: 340,
	Doc: "A terminating pod still counts against its namespace's ResourceQuota, so a full quota delays its " +
		"replacement. There is no Pending pod that would show the wait.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		refusal := func(v *victim) []string {
			for _, event := range c.refusals(v) { // in the first, the old pod still counts
				if match := exceededQuota.FindStringSubmatch(event.Message); match != nil {
					return match
				}
			}
			return nil
		}
		d := c.delayed(notableFault, func(v *victim) bool { return refusal(v) != nil }, result.PhaseCreating)
		if d == nil {
			return nil
		}
		match := refusal(d.worst)
		name, requested, used := match[1], amountsIn(match[2]), amountsIn(match[3])
		var hard []patch.Fields
		for _, key := range slices.Sorted(maps.Keys(requested)) {
			need := used[key]
			for range d.victims {
				need.Add(requested[key])
			}
			hard = append(hard, patch.Set(key, need.String()))
		}
		f := found("The replacement of %s could not be created for %s, because the quota %s was full (%s).",
			d.worst.Name, d, name, match[4])
		f.fix = advise("Raise spec.hard in the ResourceQuota %s, to leave room for the pods of one node "+
			"while they stop.", name).
			with(patchSpecOf(subject{c.namespace, snapshot.Ref{Kind: kindQuota, Name: name}}, patch.Under("hard", hard...)))
		return d.explains(f.sharing(c.namespace + "/" + name).because(lastEventWith(c.refusals(d.worst), "exceeded quota")))
	}),
})

var exceededQuota = regexp.MustCompile(`exceeded quota: ([^,]+), requested: (\S+), used: (\S+), limited: (\S+)`)

// amountsIn reads a list such as "pods=1,requests.cpu=500m".
func amountsIn(list string) map[string]resource.Quantity {
	amounts := map[string]resource.Quantity{}
	for pair := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(pair, "=")
		if amount, err := resource.ParseQuantity(value); err == nil {
			amounts[name] = amount
		}
	}
	return amounts
}
