package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
)

const OneCore = 1000

// CPUOf is what a container can count on: its limit, or else its request.
func CPUOf(c *corev1.Container) (milli int64, limited bool) {
	if limit := c.Resources.Limits.Cpu(); !limit.IsZero() {
		return limit.MilliValue(), true
	}
	return c.Resources.Requests.Cpu().MilliValue(), false
}

func CPUText(c *corev1.Container) string {
	milli, limited := CPUOf(c)
	if limited {
		return fmt.Sprintf("a CPU limit of %dm", milli)
	}
	return fmt.Sprintf("a CPU request of %dm", milli)
}

func (a *App) MoreCPU(c *corev1.Container) rule.Fix {
	if _, limited := CPUOf(c); limited {
		resources := patch.Under("resources", patch.Under("limits", patch.Set("cpu", "2")),
			patch.Under("requests", patch.Set("cpu", c.Resources.Requests.Cpu().String())))
		return rule.Advise("Raise resources.limits.cpu to 2 and leave the request, or add a StartupCPUBoost.").
			With(a.PatchContainer(c.Name, resources))
	}
	return rule.Advise("Add a StartupCPUBoost, or raise resources.requests.cpu to 1.").
		With(a.PatchContainer(c.Name, patch.Under("resources.requests", patch.Set("cpu", "1"))))
}

// ProbeDeadline is the time from a container's start until a probe that never passes has it killed.
func ProbeDeadline(p *corev1.Probe) time.Duration {
	return Seconds(p.InitialDelaySeconds) + Period(p)*time.Duration(cmp.Or(p.FailureThreshold, 3))
}

func Period(p *corev1.Probe) time.Duration { return Seconds(cmp.Or(p.PeriodSeconds, 10)) }

func (a *App) ProbeStartup(c *corev1.Container) rule.Fix {
	if probe := c.StartupProbe; probe != nil {
		failures := int(max(3*ProbeDeadline(probe), 5*time.Minute) / Period(probe))
		return rule.Advise("Raise startupProbe.failureThreshold to %d.", failures).
			With(a.PatchContainer(c.Name, patch.Under("startupProbe", patch.Set("failureThreshold", failures))))
	}
	add := rule.Advise("Add a startupProbe, with the liveness probe's own check, that allows five minutes.")
	if port := a.tcpPort(c); port != nil {
		add.Text += " The patch only waits for the port, because spotchaos does not record a probe's path."
		add.Patch = a.PatchContainer(c.Name, patch.Under("startupProbe", patch.Under("tcpSocket", port),
			patch.Set("periodSeconds", 2), patch.Set("failureThreshold", 150)))
	}
	return add.Automatic()
}

func (a *App) LacksReadiness() bool {
	probed := func(c corev1.Container) bool { return c.ReadinessProbe != nil }
	// Istio's injection replaces the image "auto", and adds a probe of its own.
	// https://istio.io/latest/docs/setup/additional-setup/gateway/
	injected := a.Main().Image == "auto"
	return a.TakesTraffic() && !injected && len(a.Spec.ReadinessGates) == 0 &&
		!slices.ContainsFunc(a.Spec.LongRunning(), probed)
}

func (a *App) ProbeReadiness() rule.Fix {
	add, container := rule.Advise("Add a readinessProbe, preferably one that sends a request to the program."),
		a.Reached(ForClients)[0]
	if port := a.tcpPort(container); port != nil {
		add.Patch = a.PatchContainer(container.Name,
			patch.Under("readinessProbe", patch.Under("tcpSocket", port), patch.Set("periodSeconds", 2)))
	}
	return add
}

// tcpPort is the port that the container's liveness probe asks, or else one that a Service sends clients to.
func (a *App) tcpPort(c *corev1.Container) patch.Fields {
	served := a.servicePorts(func(p corev1.ServicePort) bool {
		declared := slices.ContainsFunc(c.Ports, func(own corev1.ContainerPort) bool { return targets(&p, own) })
		return declared && ForClients(p) && cmp.Or(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
	})
	var port intstr.IntOrString
	switch probe := cmp.Or(c.LivenessProbe, &corev1.Probe{}); {
	case probe.HTTPGet != nil:
		port = probe.HTTPGet.Port
	case probe.TCPSocket != nil:
		port = probe.TCPSocket.Port
	case probe.GRPC != nil:
		port = intstr.FromInt32(probe.GRPC.Port)
	case len(served) > 0 && served[0].TargetPort.StrVal != "":
		port = served[0].TargetPort
	case len(served) > 0:
		port = intstr.FromInt32(targetNumber(served[0]))
	case len(c.Ports) == 1 && !a.portsOf(c)[0].isMetrics() &&
		cmp.Or(c.Ports[0].Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP:
		port = intstr.FromInt32(c.Ports[0].ContainerPort)
	default:
		return nil
	}
	return patch.Set("port", port)
}
