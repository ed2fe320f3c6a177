package cause

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/method"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/util/lists"
	"github.com/spotchaos/spotchaos/internal/util/say"
	"github.com/spotchaos/spotchaos/scenarios"
)

func explainShutdownTooLong(c *affectedWorkload) *rule.Finding {
	// An abrupt loss kills every pod, and no change to the pod would help.
	killed := lists.Where(c.victims, func(v *victim) bool {
		return v.Exit == result.ExitKilled && v.lost.Method != methodAbrupt && v.spent(result.PhaseDetection) == 0
	})
	if len(killed) == 0 {
		return nil
	}
	v, own := killed[0], c.Spec.Grace()
	given := own
	if v.GraceSeconds != nil {
		given = time.Duration(*v.GraceSeconds * float64(time.Second)).Round(time.Second)
	} else if v.ShutdownSeconds != nil {
		given = min(own, time.Duration(*v.ShutdownSeconds*float64(time.Second)).Round(time.Second))
	}
	f := rule.Found("%s was killed, because it had not stopped within the %s that it was given.", victimNames(killed),
		say.Setting(given)).FixedBy(c.StopSooner(given))
	if notice := cmp.Or(v.notice(), drainGrace); given >= own && own < notice {
		f = rule.Found("%s was killed, because it had not stopped within its own grace period of %s.",
			victimNames(killed), say.Setting(own)).
			FixedBy(c.AllowLonger(notice))
	}
	if sleep := c.PreStop(); sleep > 0 {
		f.Because("Its preStop hook sleeps " + say.Setting(sleep))
	}
	if len(v.KilledContainers) > 0 {
		f.Because("Still running at the end: " + say.Few(v.KilledContainers))
	}
	return f.At(result.Warning).Hitting(len(killed))
}

// drainGrace is what a drill gives by default where no cloud is named.
const drainGrace = 25 * time.Second

func explainDeadEndpoint(c *affectedWorkload) *rule.Finding {
	dead := lists.Where(c.victims, func(v *victim) bool {
		return result.LowerBound(v.DeadEndpointSeconds, v.DeadEndpointNote) > 0 && v.spent(result.PhaseDetection) == 0
	})
	if len(dead) == 0 {
		return nil
	}
	worst := slices.MaxFunc(dead, func(a, b *victim) int {
		return cmp.Compare(result.LowerBound(a.DeadEndpointSeconds, a.DeadEndpointNote),
			result.LowerBound(b.DeadEndpointSeconds, b.DeadEndpointNote))
	})
	f := rule.Found("%s had stopped answering, yet stayed a ready endpoint for %s: "+
		"in a shutdown, a pod leaves its Service only when it exits.",
		worst.Name, render.Time(worst.DeadEndpointSeconds, worst.DeadEndpointNote))
	f.Pods, f.Cost, f.Severity = len(dead), result.LowerBound(worst.DeadEndpointSeconds,
		worst.DeadEndpointNote), result.Info
	f.Fix = c.shieldOrRetry("Make the program close its port last, just before it exits.")
	if c.blame(f, result.ObjectiveDeadEndpoint); len(f.Misses) == 0 && f.Cost < notableFault {
		return nil
	}
	misses := c.unexplained(nil)
	if slices.ContainsFunc(dead, (*victim).stayedInService) {
		misses = slices.DeleteFunc(misses, c.mostlyAnsweredByPods) // explainLostInShutdown takes those.
	}
	return c.blameForProbesAmong(f, misses)
}

// mostlyAnsweredByPods reports whether most failures of a missed probe were errors that a pod sent, and so not those
// of a closed port. A proxy sends its own errors for a closed port, but a prediction asks the pods themselves.
func (run *runContext) mostlyAnsweredByPods(miss *result.Miss) bool {
	return slices.ContainsFunc(run.res.Probes, func(p result.Probe) bool {
		_, probesService := scenarios.Probe{URL: p.URL}.Service()
		askedPods := probesService || p.PredictedFailed != nil
		unanswered := p.Failures.Refused + p.Failures.Reset + p.Failures.Timeout
		return p.URL == miss.Subject && askedPods && p.Failures.Status > unanswered
	})
}

func explainLostInShutdown(run *runContext, unexplained []*result.Miss) []rule.Finding {
	return rule.Ask(run.affected, func(c *affectedWorkload) *rule.Finding {
		stopped := lists.Where(c.victims, (*victim).stayedInService)
		if len(stopped) == 0 || len(c.serviceResults) == 0 {
			return nil
		}
		if lost := lists.Where(c.probeMissesOf(unexplained), func(m *result.Miss) bool { return m.Proven }); len(lost) > 0 {
			return rule.Found("%s still got requests while it stopped, because in a node's shutdown a pod leaves its Service "+
				"only when it exits.", c.Name).Hitting(len(stopped)).Because(lost[0].Subject + ": " + lost[0].Message).
				FixedBy(c.shieldOrRetry(
					"Make the program answer normally until it exits, which leaves only the requests in flight.")).
				Explaining(lost...)
		}
		unsure := lists.Where(c.missed(result.ObjectiveDeadEndpoint), func(m *result.Miss) bool {
			return slices.Contains(unexplained, m)
		})
		failedReadiness := func(v *victim) bool { _, failed := run.tl.ReadinessFailed[v.pod.UID]; return failed }
		if len(unsure) == 0 || !slices.ContainsFunc(stopped, failedReadiness) {
			return nil
		}
		return rule.Found("%s fails its readiness probe while it stops. In a node's shutdown, that does not take it out of "+
			"its Service.", c.Name).Hitting(len(stopped)).Explaining(unsure...).
			FixedBy(rule.Advise("Annotate Service %s with %s: PATH, so that drills test its requests.",
				c.serviceResults[0].Name, snapshot.ProbeAnnotation))
	})
}

// stayedInService reports whether a victim was stopped by a kubelet's shutdown, real or emulated.
func (v *victim) stayedInService() bool {
	deleted := v.history.First(func(p *snapshot.Pod) bool { return p.Deleting })
	exitedFirst := v.history.First((*snapshot.Pod).Exited) < deleted
	emulated := method.Named(v.lost.Method).EmulatesShutdown
	if end, known := v.realEvent.Ends[types.UID(v.lost.UID)]; known {
		emulated = end.Graceful && !v.inDrain()
	}
	return v.disrupted() && !v.evictedInShutdown() && !v.Shielded && (emulated || exitedFirst)
}

// shieldOrRetry adds the fixes that lose no request. docs/guides/lose-no-requests.md has the measurements.
func (c *affectedWorkload) shieldOrRetry(first string) rule.Fix {
	cure := "run `spotchaos shield` and give the pod a preStop sleep, or use a proxy that retries."
	switch why := c.WhyShieldLeaves; {
	case why != "":
		cure = "use a proxy that retries. The shield leaves this pod alone, because it " + why + "."
	case c.Index.ShieldIn(c.Namespace) != nil:
		cure = "find out from the shield's log and Events why it does not delete this pod, or use a proxy that retries."
	}
	if c.hasRoute() {
		cure += " The proxy also needs a short connect timeout, because a pod that has gone does not refuse connections."
	}
	return rule.Advise("%s To lose no request, %s See the guide \"Lose no requests on spot\".", first, cure)
}

// hasRoute reports whether an Ingress or a route leads to the workload.
func (c *affectedWorkload) hasRoute() bool {
	return slices.ContainsFunc(c.serviceResults, func(s result.Service) bool {
		return slices.ContainsFunc(c.res.Routes, func(r result.Route) bool { return r.Service == s.Namespace+"/"+s.Name })
	})
}

func explainStuckFinalizer(c *affectedWorkload) *rule.Finding {
	isStuck := func(v *victim) bool { return len(v.StuckOn) > 0 }
	stuck := lists.Where(c.victims, isStuck)
	if len(stuck) == 0 {
		return nil
	}
	finalizers := say.Few(stuck[0].StuckOn)
	f := rule.Found("%s is stuck terminating on the finalizer %s, which was left in place.", victimNames(stuck),
		finalizers)
	if d := c.delayed(notableFault, isStuck, result.PhaseOldPod); d != nil {
		f.Message += fmt.Sprintf(" Its owner waited %s for it to go.", d)
		d.explains(f)
	}
	f.Fix = rule.Advise("Find out why the controller of %s does not remove it. "+
		"If that controller is gone, remove the entry from metadata.finalizers.", finalizers)
	return c.blame(f.Hitting(len(stuck)).Sharing(finalizers), result.ObjectiveDrain)
}

func explainSlowHandover(c *affectedWorkload) *rule.Finding {
	d := c.delayed(notableWait, func(v *victim) bool { return len(v.StuckOn) == 0 }, result.PhaseOldPod)
	if d == nil {
		return nil
	}
	f := rule.Found("No replacement was created for %s, while %s waited for %s to end.", d, c.Name, d.worst.Name)
	f.Fix = rule.Advise("Make the program exit sooner after SIGTERM.")
	if sleep := c.PreStop(); sleep.Seconds() >= d.seconds/2 {
		f.Fix = rule.Advise("Shorten the sleep of %s in lifecycle.preStop.", say.Setting(sleep))
	}
	if d.worst.spent(result.PhaseDetection) > 0 {
		f.Fix = rule.Advise("No kubelet is left to confirm that the pod has ended. " +
			"Make sure that the Node object of a dead machine is deleted quickly, as a cloud controller does.")
	}
	return d.explains(f)
}
