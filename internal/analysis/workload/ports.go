package workload

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// port is one that a container listens on, under its own name or that of a Service.
type port struct {
	number int32
	name   string
}

var httpPortName = regexp.MustCompile(`http|grpc|web|api|rest|health`)

func (p port) isMetrics() bool {
	return slices.Contains([]string{"metrics", "http-metrics", "https-metrics", "prometheus"}, p.name)
}

// isHTTP goes by the port's name, or by the numbers that web, gRPC and FastCGI servers commonly use.
func (p port) isHTTP() bool {
	common := slices.Contains([]int32{80, 443, 3000, 4000, 5000, 9000, 9090, 9443, 50051}, p.number)
	return httpPortName.MatchString(p.name) || common || (p.number >= 8000 && p.number < 9000)
}

// protocol drops the prefix that Istio asks for, as in "tcp-mysql".
func (p port) protocol() string { return strings.TrimPrefix(p.name, "tcp-") }

// targets reports whether a Service's port leads to this one of a container.
func targets(service *corev1.ServicePort, own corev1.ContainerPort) bool {
	if service.TargetPort.Type == intstr.String && service.TargetPort.StrVal != "" {
		return own.Name == service.TargetPort.StrVal
	}
	return own.ContainerPort == targetNumber(service)
}

func targetNumber(p *corev1.ServicePort) int32 { return cmp.Or(p.TargetPort.IntVal, p.Port) }

func AnyPort(corev1.ServicePort) bool { return true }

func ForClients(p corev1.ServicePort) bool { return !port{name: p.Name}.isMetrics() }

func (a *App) servicePorts(wanted func(corev1.ServicePort) bool) (ports []*corev1.ServicePort) {
	for _, service := range a.Services {
		for i, p := range service.Ports {
			if wanted(p) && a.Spec.HasPort(p) {
				ports = append(ports, &service.Ports[i])
			}
		}
	}
	return ports
}

// portsOf lists a container's ports. Declaring them is optional, so a main container with none gets the Services'.
func (a *App) portsOf(c *corev1.Container) (ports []port) {
	published := a.servicePorts(AnyPort)
	for _, own := range c.Ports {
		name := own.Name
		if i := slices.IndexFunc(published, func(p *corev1.ServicePort) bool { return targets(p, own) }); i >= 0 {
			name = cmp.Or(name, published[i].Name)
		}
		ports = append(ports, port{own.ContainerPort, name})
	}
	if len(c.Ports) == 0 && c.Name == a.Main().Name {
		for _, p := range published {
			ports = append(ports, port{targetNumber(p), p.Name})
		}
	}
	return ports
}

// Reached lists the containers behind the wanted ports of the Services, and is never empty.
// A port that no container declares counts for the main one. So does a native sidecar's, since that stops last anyway.
func (a *App) Reached(wanted func(corev1.ServicePort) bool) (containers []*corev1.Container) {
	for _, p := range a.servicePorts(wanted) {
		container := a.Main()
		for i, c := range a.Spec.Containers {
			if slices.ContainsFunc(c.Ports, func(own corev1.ContainerPort) bool { return targets(p, own) }) {
				container = &a.Spec.Containers[i]
			}
		}
		if !slices.Contains(containers, container) {
			containers = append(containers, container)
		}
	}
	if len(containers) == 0 {
		return []*corev1.Container{a.Main()}
	}
	return containers
}

// Serves reports whether clients wait for its answers. A Service that is only scraped has none.
func (a *App) Serves() bool {
	if a.Role == RoleWorker || (a.Server != nil && a.Server.Nature == RunsAlone) {
		return false
	}
	takesClients := func(p corev1.ServicePort) bool { return ForClients(p) && a.Spec.HasPort(p) }
	return slices.ContainsFunc(a.Services, func(s *snapshot.Service) bool {
		return len(s.Ports) == 0 || slices.ContainsFunc(s.Ports, takesClients)
	})
}

// TakesTraffic is serves for the pods that come and go under their clients. The Service of a DaemonSet is
// mostly there to scrape an agent, so a DaemonSet counts only if requests come to it from outside the cluster.
func (a *App) TakesTraffic() bool {
	if a.Ref.Kind != snapshot.KindDaemonSet {
		return a.Replicated() && a.Serves()
	}
	return a.Serves() && a.behindLoadBalancer()
}

// behindLoadBalancer reports whether a cloud's load balancer sends the pods requests. It notices late that one has
// gone.
func (a *App) behindLoadBalancer() bool {
	// The AWS Load Balancer Controller adds its readiness gate to the pods of a namespace with this label.
	namespace := a.Index.Namespace(a.Namespace)
	injected := namespace != nil && namespace.Labels["elbv2.k8s.aws/pod-readiness-gate-inject"] == "enabled"
	gated := slices.ContainsFunc(a.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return BalancerOfGate(gate) != ""
	})
	return gated || slices.ContainsFunc(a.Services, func(s *snapshot.Service) bool {
		annotated := cmp.Or(s.Annotations[snapshot.NEG], s.Annotations[snapshot.NEGStatus],
			s.Annotations[snapshot.ALBTargetType], string(s.Balancer()))
		return s.Type == corev1.ServiceTypeLoadBalancer || s.Type == corev1.ServiceTypeNodePort || annotated != "" || injected
	})
}
