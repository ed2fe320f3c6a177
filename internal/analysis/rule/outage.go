package rule

import (
	"fmt"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/output/render"
)

// outage is a time without a ready pod, and the victims that were away as it began.
type outage struct {
	c       *casualty
	seconds float64
	length  string
	// front is the Service that had no endpoint, if any had none.
	front string
	away  []*victim
}

func (c *casualty) outage() *outage {
	o := &outage{c: c, seconds: result.LowerBound(c.figures.GapSeconds, c.figures.GapNote)}
	o.length = render.Time(c.figures.GapSeconds, c.figures.GapNote)
	levels := c.figures.Ready
	for _, front := range c.fronts {
		gap := result.LowerBound(front.GapSeconds, front.GapNote)
		if hadGap := gap > 0 || c.provenGap(front.Name); hadGap && front.ReadyBefore > 0 && o.front == "" {
			o.seconds, o.length, o.front, levels = gap, render.Time(front.GapSeconds, front.GapNote), front.Name, front.Ready
		}
	}
	if noGap := o.seconds == 0 && o.front == ""; noGap || c.figures.ReadyBefore == 0 || !c.replicated() {
		return nil
	}
	o.away = lists.Where(c.victims, func(v *victim) bool { return v.disrupted() && v.pod.Ready && v.Excused == "" })
	if i := slices.IndexFunc(levels, func(l result.Level) bool { return l.Count == 0 }); i >= 0 {
		const slack = 0.05 // between the watches of pods and of endpoints
		began := levels[i].AtSeconds
		then := lists.Where(o.away, func(v *victim) bool {
			return v.at.Seconds() <= began+slack && (v.RecoverySeconds == nil || v.at.Seconds()+*v.RecoverySeconds > began)
		})
		if len(then) > 0 {
			o.away = then
		}
	}
	// The rules preempts-others and survivors-failed explain an outage that the lost nodes alone did not cause.
	preempted := slices.ContainsFunc(o.away, func(v *victim) bool { return v.PreemptedBy != "" })
	survivorsFailed := len(c.figures.FailedSurvivors) > 0 && len(o.away) < c.figures.ReadyBefore
	if len(o.away) == 0 || preempted || survivorsFailed {
		return nil
	}
	return o
}

// provenGap also holds for a gap whose length could not be measured.
func (c *casualty) provenGap(service string) bool {
	return slices.ContainsFunc(c.missed(result.ObjectiveGap), func(miss *result.Miss) bool {
		return miss.Proven && miss.Subject == "Service/"+service
	})
}

func (o *outage) String() string {
	if o.front != "" {
		return fmt.Sprintf("Service %s had no endpoint for %s", o.front, o.length)
	}
	return fmt.Sprintf("%s had no ready pod for %s", o.c.name, o.length)
}

// explains makes f the cause of the outage. One that no client met is only noted.
func (o *outage) explains(f *finding) *finding {
	f.pods, f.cost, f.severity = len(o.away), o.seconds, result.Warning
	o.c.blame(f.because(o.away[0].account()), result.ObjectiveGap)
	if o.front == "" {
		return f.at(result.Info)
	}
	return o.c.blameForProbes(f)
}
