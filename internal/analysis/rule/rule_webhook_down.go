package rule

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

var _ = register(&Rule{
	Name: "webhook-down", Severity: result.Error, Topic: Platform, rank: 40,
	Doc: "A webhook whose `failurePolicy` is `Fail`, or not set, rejects requests while it has no endpoint. " +
		"If it covers the creation of pods, no pod is replaced until it is back. " +
		"There is no Pending pod that would show the wait.",
	check: func(c *candidate) *finding {
		webhooks := c.failClosedWebhooks()
		if len(webhooks) == 0 || !c.replicated() {
			return nil
		}
		g := webhooks[0]
		if c.replicas > 1 && !g.GatesPods() {
			return nil
		}
		f := found("%s serves the fail-closed webhook %s, so %s while it is down.", c.name, g.Name, g.stops())
		if c.replicas > 1 {
			return f.at(result.Warning).makes(Unsuitable).fixedBy(advise("%s.", c.keepOffSpot()).with(c.offSpot()))
		}
		return f.at(errorIf(g.GatesPods())).fixedBy(keepWebhookUp(c.app))
	},
	predict: eachAtRisk(func(e *workloadAtRisk) *finding {
		webhooks := e.webhooksLeftDown()
		if len(webhooks) == 0 {
			return nil
		}
		return found("%s is the last endpoint of the fail-closed webhook %s, so %s until it is back.", e.name,
			webhooks[0].Name, webhooks[0].stops()).
			at(errorIf(webhooks[0].GatesPods())).harmful(true).fixedBy(keepWebhookUp(e.app))
	}),
	explain: eachAffected(func(c *affectedWorkload) *finding {
		d, hook := c.delayedByWebhook()
		if d == nil || c.blocksItself(hook) {
			return nil
		}
		f := found("The replacement of %s could not be created for %s, because the webhook %s did not answer.",
			d.worst.Name, d, hook)
		f.fix = advise("Give the webhook's server a second replica on on-demand nodes, or set its failurePolicy to Ignore.")
		for _, server := range c.affected {
			if slices.ContainsFunc(server.failClosedWebhooks(), func(g failClosedWebhook) bool { return g.Name == hook }) {
				f.message += fmt.Sprintf(" Its server, %s, was lost with %s.", server.subject, some(victimNodes(server.victims)))
				f.fix = keepWebhookUp(server.app)
				break
			}
		}
		return d.explains(f.at(result.Warning).sharing(hook).because(lastEventWith(c.refusals(d.worst), hook)))
	}),
})

// failClosedWebhook is a fail-closed webhook.
type failClosedWebhook struct {
	snapshot.Webhook
	config *snapshot.Webhooks
}

// failClosedWebhooksOf lists a Service's webhooks that stop pods first.
func failClosedWebhooksOf(c *snapshot.Cluster) map[named][]failClosedWebhook {
	webhooks := map[named][]failClosedWebhook{}
	for _, config := range c.Webhooks.Sorted() {
		for _, hook := range config.Hooks {
			switch service := (named{hook.ServiceNamespace, hook.ServiceName}); {
			case hook.GatesPods():
				webhooks[service] = slices.Insert(webhooks[service], 0, failClosedWebhook{hook, config})
			case hook.FailClosed:
				webhooks[service] = append(webhooks[service], failClosedWebhook{hook, config})
			}
		}
	}
	return webhooks
}

func (g failClosedWebhook) stops() string {
	if g.GatesPods() {
		return "no pod that it covers can be created"
	}
	return "the requests that it covers are rejected"
}

// failClosedWebhooks lists the fail-closed webhooks that the workload answers.
func (a *app) failClosedWebhooks() (failClosedWebhooks []failClosedWebhook) {
	for _, service := range a.services {
		failClosedWebhooks = append(failClosedWebhooks, a.index.webhooks[named{service.Namespace, service.Name}]...)
	}
	return failClosedWebhooks
}

// webhooksLeftDown lists those that the loss leaves with no endpoint.
func (e *workloadAtRisk) webhooksLeftDown() (webhooks []failClosedWebhook) {
	for _, service := range e.services {
		if behind := e.index.webhooks[named{service.Namespace, service.Name}]; len(behind) > 0 &&
			every(e.index.endpoints(service), e.disrupts) && e.keptByPDBs() == 0 {
			webhooks = append(webhooks, behind...)
		}
	}
	return webhooks
}

var failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

func (c *affectedWorkload) delayedByWebhook() (d *delay, hook string) {
	hookOf := func(v *victim) string {
		for _, event := range c.refusals(v) {
			if match := failedWebhook.FindStringSubmatch(event.Message); match != nil {
				return match[1]
			}
		}
		return ""
	}
	if d = c.delayed(notableFault, func(v *victim) bool { return hookOf(v) != "" }, result.PhaseCreating); d == nil {
		return nil, ""
	}
	return d, hookOf(d.worst)
}

func keepWebhookUp(server *app) fix {
	more := addReplica(server)
	more.text = "For " + server.name + ": " + more.text
	if server.objectionToReplica() == nil {
		more.text += " It is even better to keep it on on-demand nodes."
	}
	return more
}
