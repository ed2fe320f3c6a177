package rule

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "controller-wait", Severity: result.Warning, Topic: Start, rank: 345,
	Doc: "A controller delayed the replacement, so a faster program does not help. The finding names the wait: " +
		"a StatefulSet that starts its pods in order, the back-off of a Job, a Deployment with the Recreate strategy, " +
		"a pod that admission refused, a scheduling gate, an operator, or a busy controller manager.",
	explain: eachAffected(func(c *affectedWorkload) *finding {
		if d := c.delayed(notableWait, func(v *victim) bool {
			return len(schedulingGates(v)) > 0
		}, result.PhaseScheduling); d != nil {
			f := found("%s could not be scheduled for %s, because of the scheduling gate %s.", d.worst.replacementName(),
				d, some(schedulingGates(d.worst)))
			return d.explains(f.fixedBy(
				advise("Look at the controller that removes this gate, such as a job queue that has no free quota.")))
		}
		d := c.delayed(notableWait, func(v *victim) bool { return c.whyNotCreated(v) != nil }, result.PhaseCreating)
		if d == nil {
			return nil
		}
		f := c.whyNotCreated(d.worst)
		f.message = "No replacement for " + d.worst.Name + " was created for " + d.String() + ". " + f.message
		return d.explains(f)
	}),
})

// whyNotCreated names what kept a victim's owner from creating the replacement. It is nil where another rule
// has the cause, and where the recording has no evidence.
func (c *affectedWorkload) whyNotCreated(v *victim) *finding {
	refusal := lastEventWith(c.refusals(v))
	switch {
	case c.bare(), exceededQuota.MatchString(lastEventWith(c.refusals(v), "exceeded quota")),
		failedWebhook.MatchString(refusal):
		return nil
	case refusal != "":
		return found("The API server refused the new pod, and its controller waits longer after each refusal.").
			because(refusal).
			fixedBy(advise("Fix what the FailedCreate event names. " +
				"The old pod was admitted before that rule or that change existed."))
	case c.workload == nil:
		return found("Its owner is %s, and only the operator of that kind can create it.", c.ref).
			fixedBy(advise("Look at the operator's logs. " +
				"Check that the operator is not paused, and did not run on the same node."))
	case c.job() != nil:
		// https://kubernetes.io/docs/concepts/workloads/controllers/job/#pod-backoff-failure-policy
		return found("The Job controller waits 10 s after a failed pod, and twice as long after each further one, up " +
			"to 10 minutes.").
			at(result.Info).fixedBy(advise(
			"No setting shortens this back-off. A podFailurePolicy saves the retries, but not the delay. " +
				"Allow for the delay, or keep the Job on on-demand nodes."))
	case c.awaitedPredecessor(v) != "":
		// https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#deployment-and-scaling-guarantees
		return found("The StatefulSet starts its pods in order, and was waiting for %s to be available.",
			c.awaitedPredecessor(v)).
			fixedBy(advise("Spread its pods over nodes, so that few go together. If they can start in any order, " +
				"create the StatefulSet again with podManagementPolicy: Parallel."))
	case c.workload.Recreate && c.measured.Changed != "":
		return found("The Deployment is in a rollout with the Recreate strategy, which creates no pod until all old " +
			"ones have ended.").
			fixedBy(advise("Run again when the rollout has ended."))
	case v.Replacement != nil:
		return found("The controller manager was late. " +
			"By default each of its controllers sends at most 20 requests a second.").
			fixedBy(advise("This is the control plane's delay and not the application's. " +
				"Check the load on the API server and the controller manager."))
	}
	return nil
}

// awaitedPredecessor names a pod with a lower ordinal that was not available while a StatefulSet's victim had no
// replacement.
func (c *affectedWorkload) awaitedPredecessor(v *victim) string {
	if c.workload == nil || !c.workload.Ordered {
		return ""
	}
	from := c.tl.Pods[v.pod.UID].Deleted()
	wait := timeline.Span{From: from, To: min(v.replacement.Created(), c.tl.Now)}
	ready := map[string]timeline.Spans{}
	for _, history := range c.tl.PodsOf(c.ref.UID) {
		if name := history.Last().Name; ordinal(name) < ordinal(v.Name) {
			for _, serving := range history.While((*snapshot.Pod).Serving) {
				// A predecessor counts only once it has been Ready for minReadySeconds.
				serving.From += seconds(c.workload.MinReadySeconds)
				ready[name] = ready[name].Plus(serving)
			}
		}
	}
	var awaited []string
	for name, spans := range ready {
		if (timeline.Spans{wait}).Minus(spans).Total() > time.Second/2 {
			awaited = append(awaited, name)
		}
	}
	slices.Sort(awaited)
	return some(awaited)
}

func ordinal(podName string) int {
	number, _ := strconv.Atoi(podName[strings.LastIndexByte(podName, '-')+1:]) // a StatefulSet's pods always have one
	return number
}

// schedulingGates names those that the replacement was created with.
func schedulingGates(v *victim) []string {
	if len(v.replacement) == 0 {
		return nil
	}
	return distinct(v.replacement[0].Object.Spec.SchedulingGates,
		func(g corev1.PodSchedulingGate) string { return g.Name })
}
