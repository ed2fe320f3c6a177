package rule

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/say"
)

var _ = register(&Rule{
	Name: "unknown", Severity: result.Error, Topic: Context, rank: math.MaxInt,
	Doc: "An objective was missed, and the recording holds no evidence of why. The finding says where the time went, and guesses nothing.",
	// It ranks last, and so sees what the others have explained.
	explain: func(in *inquest) []finding {
		open := func(miss *result.Miss) bool {
			return !in.explained[miss] && miss.Objective != result.ObjectiveAbort && miss.Proven
		}
		findings := ask(in.casualties, func(c *casualty) *finding {
			misses := lists.Where(c.misses, open)
			if len(misses) == 0 {
				return nil
			}
			f := causeUnknown(misses[0]).hitting(len(c.victims))
			if v := slices.MaxFunc(c.victims, func(a, b *victim) int { return cmp.Compare(a.spent(), b.spent()) }); len(v.Phases) > 0 {
				longest := slices.MaxFunc(v.Phases, func(a, b result.Phase) int { return cmp.Compare(a.Seconds, b.Seconds) })
				f.because(fmt.Sprintf("%s, with %s in the phase %s", v.account(), say.Seconds(longest.Seconds), longest.Name), lastSaying(c.refusals(v)))
				if len(v.heir) > 0 {
					f.because(v.heir.Last().Unschedulable)
				}
			}
			return in.account(f, misses)
		})
		for i := range in.res.Misses {
			if miss := &in.res.Misses[i]; open(miss) {
				findings = append(findings, *in.account(causeUnknown(miss), []*result.Miss{miss}))
			}
		}
		return findings
	},
})

func causeUnknown(miss *result.Miss) *finding {
	return found("%s: %s. The cause is unknown, since the recording holds no evidence of it.", miss.Subject, miss.Message).
		fixedBy(advise("Look at the events and logs of its pods and their owner at the time of the run."))
}
