package rule

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
)

var _ = register(&Rule{
	Name: "no-readiness", Severity: result.Warning, Topic: Survive, rank: 520,
	Doc: "Without a readiness probe, a replacement gets requests and counts for its PDB before it can answer. " +
		"The recovery times of a drill are then too short. With a startup probe, this is only a note.",
	check: func(c *candidate) *finding {
		if !c.lacksReadiness() {
			return nil
		}
		if c.main().StartupProbe != nil {
			return found("%s has a startup probe but no readiness probe, so once started it never leaves its Service.",
				c.name).at(result.Info).fixedBy(probeReadiness(c.app))
		}
		return found("%s has no readiness probe, so a replacement gets requests before it can answer.", c.name).
			fixedBy(probeReadiness(c.app))
	},
	explain: eachAffected(func(c *affectedWorkload) *finding {
		if !c.lacksReadiness() || c.main().StartupProbe != nil || c.measured.RecoverySeconds == nil {
			return nil
		}
		return found("%s has no readiness probe, so its recovery was timed to the start of its containers and not to "+
			"their first answer.", c.name).
			at(result.Info).hitting(len(c.victims)).sharing("measurements").fixedBy(probeReadiness(c.app))
	}),
})

func (a *app) lacksReadiness() bool {
	probed := func(c corev1.Container) bool { return c.ReadinessProbe != nil }
	// Istio's injection replaces the image "auto", and adds a probe of its own.
	// https://istio.io/latest/docs/setup/additional-setup/gateway/
	injected := a.main().Image == "auto"
	return a.takesTraffic() && !injected && len(a.spec.ReadinessGates) == 0 &&
		!slices.ContainsFunc(a.spec.LongRunning(), probed)
}

func probeReadiness(a *app) fix {
	add, container := advise("Add a readinessProbe, preferably one that sends a request to the program."),
		a.reached(forClients)[0]
	if port := a.tcpPort(container); port != nil {
		add.patch = a.patchContainer(container.Name,
			patch.Under("readinessProbe", patch.Under("tcpSocket", port), patch.Set("periodSeconds", 2)))
	}
	return add
}

// tcpPort is the port that the container's liveness probe asks, or else one that a Service sends clients to.
func (a *app) tcpPort(c *corev1.Container) patch.Fields {
	served := a.servicePorts(func(p corev1.ServicePort) bool {
		declared := slices.ContainsFunc(c.Ports, func(own corev1.ContainerPort) bool { return targets(p, own) })
		return declared && forClients(p) && cmp.Or(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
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
