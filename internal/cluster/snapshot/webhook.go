package snapshot

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Webhooks is a validating or mutating webhook configuration.
type Webhooks struct {
	Meta
	Mutating bool `json:"mutating,omitempty"`
	// Hooks holds those that a Service of the cluster answers.
	Hooks []Webhook `json:"hooks,omitempty"`
}

// Webhook is one admission webhook.
type Webhook struct {
	Name              string                           `json:"name"`
	ServiceNamespace  string                           `json:"serviceNamespace"`
	ServiceName       string                           `json:"serviceName"`
	FailClosed        bool                             `json:"failClosed,omitempty"`
	Rules             []admissionv1.RuleWithOperations `json:"rules,omitempty"`
	NamespaceSelector *metav1.LabelSelector            `json:"namespaceSelector,omitempty"`
	ObjectSelector    *metav1.LabelSelector            `json:"objectSelector,omitempty"`
}

// GatesPods reports whether some pods cannot be created while the webhook is down.
func (w Webhook) GatesPods() bool {
	return w.FailClosed && slices.ContainsFunc(w.Rules, func(rule admissionv1.RuleWithOperations) bool {
		return covers(rule.Operations, admissionv1.Create) && covers(rule.APIGroups, "") &&
			(covers(rule.Resources, "pods") || slices.Contains(rule.Resources, "*/*"))
	})
}

func covers[S ~string](list []S, value S) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

func (r *Reducer) validatingWebhooks(o *admissionv1.ValidatingWebhookConfiguration) *Webhooks {
	config := &Webhooks{Meta: r.Meta(o)}
	for _, h := range o.Webhooks {
		config.add(Webhook{
			Name: h.Name, Rules: h.Rules, NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector,
		},
			h.ClientConfig.Service, h.FailurePolicy)
	}
	return config
}

func (r *Reducer) mutatingWebhooks(o *admissionv1.MutatingWebhookConfiguration) *Webhooks {
	config := &Webhooks{Meta: r.Meta(o), Mutating: true}
	for _, h := range o.Webhooks {
		config.add(Webhook{
			Name: h.Name, Rules: h.Rules, NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector,
		},
			h.ClientConfig.Service, h.FailurePolicy)
	}
	return config
}

func (c *Webhooks) add(hook Webhook, service *admissionv1.ServiceReference, policy *admissionv1.FailurePolicyType) {
	if service == nil {
		return
	}
	hook.ServiceNamespace, hook.ServiceName = service.Namespace, service.Name
	hook.FailClosed = ptr.Deref(policy, admissionv1.Fail) == admissionv1.Fail
	c.Hooks = append(c.Hooks, hook)
}
