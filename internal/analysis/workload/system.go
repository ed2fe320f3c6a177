package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

func isClusterDNS(s *snapshot.Service) bool {
	const dnsPort = 53
	answers := slices.ContainsFunc(s.Ports, func(p corev1.ServicePort) bool { return p.Port == dnsPort })
	return s.Namespace == metav1.NamespaceSystem &&
		(s.Name == "kube-dns" || (answers && (s.Name == "coredns" || s.Labels["k8s-app"] == "kube-dns")))
}

func (a *App) IsDNS() bool { return slices.ContainsFunc(a.Services, isClusterDNS) }

func (a *App) KeepSystemOffSpot() rule.Fix {
	return rule.Advise("%s. Where the cloud manages it, taint the spot pools instead.", a.KeepOffSpot()).With(a.OffSpot())
}

// Deadlock words its finding from a format that takes the webhook's name and the workload's.
func (a *App) Deadlock(webhooks []FailClosedWebhook, format string) *rule.Finding {
	if len(webhooks) == 0 {
		return nil
	}
	namespace := a.Index.NamespaceLabels(a.Namespace)
	for _, g := range webhooks {
		if g.GatesPods() && selectsOrUnset(g.NamespaceSelector, namespace) && selectsOrUnset(g.ObjectSelector, a.Labels) {
			return rule.Found(format, g.Name, a.Name).EvenOnDemand().Harmful(true).FixedBy(a.ExemptServer(g))
		}
	}
	return nil
}

func selectsOrUnset(selector *metav1.LabelSelector, set labels.Set) bool {
	return selector == nil || snapshot.Selector(selector).Matches(set)
}

func (a *App) ExemptServer(g FailClosedWebhook) rule.Fix {
	selector := cmp.Or(g.NamespaceSelector, &metav1.LabelSelector{}).DeepCopy()
	selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
		Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{a.Namespace},
	})
	kind := rule.KindValidating
	if g.config.Mutating {
		kind = rule.KindMutating
	}
	webhooks := patch.List("webhooks", slices.Concat(patch.Set("name", g.Name), patch.Set("namespaceSelector", selector)))
	return rule.Advise("Leave the namespace %s out of the webhook's namespaceSelector.", a.Namespace).
		With(patch.Of(rule.SubjectOf(kind, &g.config.Meta).Target(), webhooks))
}

// FailClosedWebhook is a fail-closed webhook.
type FailClosedWebhook struct {
	snapshot.Webhook
	config *snapshot.Webhooks
}

// failClosedWebhooksOf lists a Service's webhooks that stop pods first.
func failClosedWebhooksOf(c *snapshot.Cluster) map[named][]FailClosedWebhook {
	webhooks := map[named][]FailClosedWebhook{}
	for _, config := range c.Webhooks.Sorted() {
		for _, hook := range config.Hooks {
			switch service := (named{hook.ServiceNamespace, hook.ServiceName}); {
			case hook.GatesPods():
				webhooks[service] = slices.Insert(webhooks[service], 0, FailClosedWebhook{hook, config})
			case hook.FailClosed:
				webhooks[service] = append(webhooks[service], FailClosedWebhook{hook, config})
			}
		}
	}
	return webhooks
}

func (g FailClosedWebhook) Stops() string {
	if g.GatesPods() {
		return "no pod that it covers can be created"
	}
	return "the requests that it covers are rejected"
}

// WebhooksOf lists the fail-closed webhooks that a Service answers.
func (x *Index) WebhooksOf(service *snapshot.Service) []FailClosedWebhook {
	return x.webhooks[named{service.Namespace, service.Name}]
}

// FailClosedWebhooks lists the fail-closed webhooks that the workload answers.
func (a *App) FailClosedWebhooks() (failClosedWebhooks []FailClosedWebhook) {
	for _, service := range a.Services {
		failClosedWebhooks = append(failClosedWebhooks, a.Index.WebhooksOf(service)...)
	}
	return failClosedWebhooks
}

func (a *App) KeepWebhookUp() rule.Fix {
	more := a.AddReplica()
	more.Text = "For " + a.Name + ": " + more.Text
	if a.ObjectionToReplica() == nil {
		more.Text += " It is even better to keep it on on-demand nodes."
	}
	return more
}
