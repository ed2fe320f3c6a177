package rehearse

import (
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// namespaces also makes those that manifests only mention.
func (p *Plan) namespaces() (objects []runtime.Object) {
	all := map[string]snapshot.Meta{}
	mention := func(name string) { all[name] = snapshot.Meta{Name: name} }
	for _, r := range p.workloads {
		mention(r.Namespace)
	}
	for _, service := range p.index.Services {
		mention(service.Namespace)
	}
	for _, budget := range p.index.PDBs {
		mention(budget.Namespace)
	}
	for _, namespace := range p.index.Namespaces {
		all[namespace.Name] = namespace.Meta
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		namespace := &corev1.Namespace{ObjectMeta: metaOf(all[name])}
		// A snapshot has no security contexts, so its pods would fail these checks.
		maps.DeleteFunc(namespace.Labels, func(key, _ string) bool {
			return strings.HasPrefix(key, "pod-security.kubernetes.io/")
		})
		objects = append(objects, namespace)
	}
	return objects
}

// surroundings are what must be there before the workloads.
func (p *Plan) surroundings() (objects []runtime.Object) {
	priorities, namespaces := map[priority]bool{}, map[string]bool{}
	for _, r := range p.workloads {
		priorities[priorityOf(p.index.Cluster, &r.Template.Spec.PodSpec)], namespaces[r.Namespace] = true, true
	}
	for name := range namespaces {
		objects = append(objects, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}})
	}
	for each := range priorities {
		if name := each.className(); name != "" && snapshot.SystemPriorities[name] == 0 {
			objects = append(objects, each.class())
		}
	}
	for _, service := range p.index.Services.Sorted() {
		if len(service.Selector) > 0 && service.Type != corev1.ServiceTypeExternalName {
			objects = append(objects, serviceObject(service))
		}
	}
	for _, budget := range p.index.PDBs.Sorted() {
		objects = append(objects, &policyv1.PodDisruptionBudget{ObjectMeta: metaOf(budget.Meta), Spec: budget.Spec})
	}
	return objects
}

func serviceObject(service *snapshot.Service) *corev1.Service {
	object := &corev1.Service{ObjectMeta: metaOf(service.Meta), Spec: corev1.ServiceSpec{
		Type: service.Type, Selector: service.Selector, Ports: slices.Clone(service.Ports),
	}}
	for i := range object.Spec.Ports {
		object.Spec.Ports[i].NodePort = 0
	}
	if service.Headless {
		object.Spec.ClusterIP = corev1.ClusterIPNone
	}
	return object
}

// webhookService finds the Service of a webhook, if a copied workload is behind it.
func (p *Plan) webhookService(hook snapshot.Webhook) *admissionv1.ServiceReference {
	service := p.index.Services.Named(hook.ServiceNamespace, hook.ServiceName)
	if service == nil || len(service.Ports) == 0 ||
		!slices.ContainsFunc(p.workloads, func(r *workload) bool {
			return r.Namespace == service.Namespace && service.Selects(r.Template.Labels)
		}) {
		return nil
	}
	const https = 443
	port := service.Ports[max(
		slices.IndexFunc(service.Ports, func(p corev1.ServicePort) bool { return p.Port == https }), 0)].Port
	return &admissionv1.ServiceReference{Namespace: service.Namespace, Name: service.Name, Port: &port}
}

func (p *Plan) webhooks() (objects []runtime.Object) {
	for _, config := range p.index.Webhooks.Sorted() {
		validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metaOf(config.Meta)}
		mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: validating.ObjectMeta}
		for _, hook := range config.Hooks {
			client, policy := admissionv1.WebhookClientConfig{Service: p.webhookService(hook)}, admissionv1.Ignore
			if client.Service == nil {
				continue
			}
			if hook.FailClosed {
				policy = admissionv1.Fail
			}
			none, versions := new(admissionv1.SideEffectClassNone), []string{"v1"}
			validating.Webhooks = append(validating.Webhooks, admissionv1.ValidatingWebhook{
				Name: hook.Name, ClientConfig: client, Rules: hook.Rules, FailurePolicy: &policy, SideEffects: none,
				NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector, AdmissionReviewVersions: versions,
			})
			mutating.Webhooks = append(mutating.Webhooks, admissionv1.MutatingWebhook{
				Name: hook.Name, ClientConfig: client, Rules: hook.Rules, FailurePolicy: &policy, SideEffects: none,
				NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector, AdmissionReviewVersions: versions,
			})
		}
		switch {
		case len(validating.Webhooks) == 0:
		case config.Mutating:
			objects = append(objects, mutating)
		default:
			objects = append(objects, validating)
		}
	}
	return objects
}
