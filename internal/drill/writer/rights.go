package writer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/observe"
	"github.com/spotchaos/spotchaos/internal/drill/history"
	"github.com/spotchaos/spotchaos/scenarios"
)

// Right is one thing that the credentials must allow.
type Right struct {
	Verb, Group string
	// Resource may have a subresource after a slash. Name and Namespace are empty for all.
	Resource, Name, Namespace string
	// Lost says what goes without it. It is empty for a right that the run cannot do without.
	Lost string
}

func (r Right) String() string {
	text := r.Verb + " " + strings.TrimSuffix(r.Resource+"."+r.Group, ".")
	if r.Name != "" {
		text += " named " + r.Name
	}
	if r.Namespace != "" {
		text += " in namespace " + r.Namespace
	}
	return text
}

type rights []Right

func (list *rights) add(template Right, verbs ...string) {
	for _, template.Verb = range verbs {
		if !slices.Contains(*list, template) {
			*list = append(*list, template)
		}
	}
}

// RightsToObserve is what listing and watching the snapshot's resources, and some others, takes.
func RightsToObserve(others ...observe.Resource) []Right {
	var list rights
	for _, r := range slices.Concat(observe.Resources, others) {
		list.add(Right{Group: r.Group, Resource: r.Resource, Namespace: r.Namespace, Lost: r.Lost}, "list", "watch")
	}
	return list
}

// RightsToProbe is what probes of Services by name take.
func RightsToProbe(probes []scenarios.Probe) []Right {
	var list rights
	for _, probe := range probes {
		if service, ok := probe.Service(); ok {
			list.add(Right{Resource: "services/proxy", Namespace: service.Namespace}, "get")
		}
	}
	return list
}

// RightsToWrite is all that a scenario's steps may write, their undo included, and the reads that go with that.
func RightsToWrite(s *scenarios.Scenario, stateNamespace string) []Right {
	var list rights
	list.add(Right{Group: coordinationv1.GroupName, Resource: "leases", Namespace: stateNamespace}, "create")
	list.add(Right{Group: coordinationv1.GroupName, Resource: "leases", Namespace: stateNamespace, Name: LockName}, "get", "update", "delete")
	list.add(Right{Resource: "configmaps", Namespace: stateNamespace, Name: SwitchName}, "list", "watch")
	list.add(Right{Resource: "configmaps", Namespace: stateNamespace, Lost: "the history"}, "create")
	list.add(Right{Resource: "configmaps", Namespace: stateNamespace, Name: history.Name, Lost: "the history"}, "get", "update")
	list.add(Right{Resource: "events", Namespace: metav1.NamespaceDefault, Lost: "Events on the nodes taken"}, "create")
	list.add(Right{
		Group: coordinationv1.GroupName, Resource: "leases", Name: LockName,
		Lost: "seeing a run of another state namespace before it cordons a node",
	}, "list")
	if stateNamespace != ClusterSwitch {
		list.add(Right{
			Resource: "configmaps", Namespace: ClusterSwitch, Name: SwitchName,
			Lost: "the kill switch of the whole cluster, unless it is turned on while this run goes on",
		}, "list", "watch")
	}
	for _, take := range s.Takes() {
		if writesOf(take).cordons {
			list.add(Right{Resource: "nodes"}, "get", "patch")
			list.add(Right{Group: "apps", Resource: "daemonsets"}, "get")
		}
		namespaces := s.TargetsOf(take).Namespaces
		if len(namespaces) == 0 {
			namespaces = []string{metav1.NamespaceAll}
		}
		for _, namespace := range namespaces {
			list.addForPods(take, namespace)
		}
	}
	return list
}

func (list *rights) addForPods(take *scenarios.Take, namespace string) {
	writes := writesOf(take)
	if writes.evicts {
		list.add(Right{Resource: "pods/eviction", Namespace: namespace}, "create")
	}
	if writes.deletes {
		list.add(Right{Resource: "pods/status", Namespace: namespace}, "patch")
		list.add(Right{Resource: "pods", Namespace: namespace}, "delete")
	}
	if writes.setsDeadlines {
		list.add(Right{Resource: "pods", Namespace: namespace}, "patch")
	}
	if take.Method == scenarios.GKE || take.Method == scenarios.Exec {
		forward := Right{Resource: "pods/portforward", Namespace: namespace, Lost: "the measurement of dead endpoints"}
		list.add(forward, "create")
		// A WebSocket starts with a GET: https://github.com/kubernetes/kubernetes/issues/133515
		forward.Lost += ", if a proxy on the way allows only WebSockets"
		list.add(forward, "get")
	}
}

// Require asks the API server about some rights; a review stores nothing. Its error
// names each that is needed and missing. For the others that are missing, it logs what is lost.
func Require(ctx context.Context, conn *kube.Connection, wanted []Right) error {
	allowed := make([]bool, len(wanted))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, r := range wanted {
		resource, subresource, _ := strings.Cut(r.Resource, "/")
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: r.Verb, Group: r.Group, Resource: resource, Subresource: subresource, Name: r.Name, Namespace: r.Namespace,
			},
		}}
		group.Go(func() error {
			return persist(ctx, writePatience, func(ctx context.Context) error {
				answer, err := conn.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
				allowed[i] = err == nil && answer.Status.Allowed
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("checking what the credentials allow: %w", conn.Explain(err))
	}
	var missing []string
	for i, r := range wanted {
		switch {
		case allowed[i]:
		case r.Lost == "":
			missing = append(missing, r.String())
		default:
			zerolog.Ctx(ctx).Warn().Msgf("the credentials do not allow %s; going without %s", r, r.Lost)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the credentials of context %q do not allow:\n  %s\nnothing was changed; grant these, or use another --context",
			conn.Context, strings.Join(missing, "\n  "))
	}
	return nil
}
