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
	Doc: "A webhook whose `failurePolicy` is `Fail`, or unset, rejects requests while it has no endpoint. " +
		"If it sees the creation of pods, no victim is replaced until it is back, and no Pending pod shows the wait.",
	check: eachCandidate(func(c *candidate) *finding {
		gates := c.gates()
		if len(gates) == 0 || !c.replicated() {
			return nil
		}
		g := gates[0]
		if c.replicas > 1 && !g.GatesPods() {
			return nil
		}
		f := found("%s answers the fail-closed webhook %s, so %s while it is down.", c.name, g.Name, g.stops())
		if c.replicas > 1 {
			return f.at(result.Warning).makes(Unsuitable).fixedBy(advise("%s.", c.keepOffSpot()).with(c.offSpot()))
		}
		return f.at(errorIf(g.GatesPods())).fixedBy(keepWebhookUp(c.app))
	}),
	foresee: eachExposure(func(e *exposure) *finding {
		gates := e.lastGates()
		if len(gates) == 0 {
			return nil
		}
		return found("%s is the last endpoint of the fail-closed webhook %s, so %s until it is back.", e.name, gates[0].Name, gates[0].stops()).
			at(errorIf(gates[0].GatesPods())).harmful(true).fixedBy(keepWebhookUp(e.app))
	}),
	explain: eachCasualty(func(c *casualty) *finding {
		d, hook := c.delayedByWebhook()
		if d == nil || c.gatesItself(hook) {
			return nil
		}
		f := found("The replacement of %s could not be created for %s, because the webhook %s did not answer.", d.worst.Name, d, hook)
		f.fix = advise("Give the webhook's server a second replica on on-demand nodes, or set its failurePolicy to Ignore.")
		for _, server := range c.casualties {
			if slices.ContainsFunc(server.gates(), func(g gate) bool { return g.Name == hook }) {
				f.message += fmt.Sprintf(" Its server, %s, went with %s.", server.subject, some(victimNodes(server.victims)))
				f.fix = keepWebhookUp(server.app)
				break
			}
		}
		return d.explains(f.at(result.Warning).sharing(hook).because(lastSaying(c.refusals(d.worst), hook)))
	}),
})

// gate is a fail-closed webhook.
type gate struct {
	snapshot.Webhook
	config *snapshot.Webhooks
}

// gatesOf lists a Service's webhooks that stop pods first.
func gatesOf(c *snapshot.Cluster) map[named][]gate {
	gates := map[named][]gate{}
	for _, config := range c.Webhooks.Sorted() {
		for _, hook := range config.Hooks {
			switch service := (named{hook.ServiceNamespace, hook.ServiceName}); {
			case hook.GatesPods():
				gates[service] = slices.Insert(gates[service], 0, gate{hook, config})
			case hook.FailClosed:
				gates[service] = append(gates[service], gate{hook, config})
			}
		}
	}
	return gates
}

func (g gate) stops() string {
	if g.GatesPods() {
		return "no pod that it covers can be created"
	}
	return "the requests that it covers are rejected"
}

// gates lists the fail-closed webhooks that the workload answers.
func (a *app) gates() (gates []gate) {
	for _, service := range a.services {
		gates = append(gates, a.atlas.gates[named{service.Namespace, service.Name}]...)
	}
	return gates
}

// lastGates lists those that the loss leaves with no endpoint.
func (e *exposure) lastGates() (gates []gate) {
	for _, service := range e.services {
		if behind := e.atlas.gates[named{service.Namespace, service.Name}]; len(behind) > 0 && every(e.atlas.endpoints(service), e.takes) && e.floor() == 0 {
			gates = append(gates, behind...)
		}
	}
	return gates
}

var failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

func (c *casualty) delayedByWebhook() (d *delay, hook string) {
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
	more := outliveNode(server)
	more.text = "For " + server.name + ": " + more.text
	if server.objectionToReplica() == nil {
		more.text += " Better still, keep it on on-demand nodes."
	}
	return more
}
