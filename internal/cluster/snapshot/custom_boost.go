package snapshot

import (
	"cmp"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Boost is a StartupCPUBoost, which raises the CPU of new pods in its namespace until they have started.
type Boost struct {
	// Selector stands beside spec in the API. Without it, every pod is selected.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Misplaced is a selector under spec, which the API rejects or prunes.
	Misplaced *metav1.LabelSelector `json:"misplaced,omitempty"`
	Policies  []BoostPolicy         `json:"policies,omitempty"`
	// Ends is set if a duration policy says when the boost is over.
	Ends bool `json:"ends,omitempty"`
}

// BoostPolicy raises the containers that it matches, by Percent or to Requests.
type BoostPolicy struct {
	// Container is a name, or an unanchored pattern if Regex is set.
	Container string             `json:"container"`
	Regex     bool               `json:"regex,omitempty"`
	Percent   int64              `json:"percent,omitempty"`
	Requests  *resource.Quantity `json:"requests,omitempty"`
}

// Selects reports whether the boost applies to pods with these labels.
func (b *Boost) Selects(podLabels map[string]string) bool {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(b.Selector, &metav1.LabelSelector{}))
	return err == nil && selector.Matches(labels.Set(podLabels))
}

// Matches reports whether the policy is for a container of this name.
func (p BoostPolicy) Matches(container string) bool {
	if !p.Regex {
		return p.Container == container
	}
	matched, err := regexp.MatchString(p.Container, container)
	return err == nil && matched
}

// CPU is a container's boosted request in thousandths of a core, and whether the boost raises it.
// The operator also skips a pod whose QoS class would change; here that pod counts as boosted.
func (b *Boost) CPU(c *corev1.Container) (milli int64, raised bool) {
	requested := c.Resources.Requests.Cpu().MilliValue()
	i := slices.IndexFunc(b.Policies, func(p BoostPolicy) bool { return p.Matches(c.Name) })
	restarts := slices.Contains(c.ResizePolicy,
		corev1.ContainerResizePolicy{ResourceName: corev1.ResourceCPU, RestartPolicy: corev1.RestartContainer})
	switch {
	case i < 0 || requested == 0 || restarts:
	case b.Policies[i].Requests != nil:
		milli = b.Policies[i].Requests.MilliValue()
	case b.Policies[i].Percent > 0:
		milli = (requested*(100+b.Policies[i].Percent) + 999) / 1000 * 10 // up to the next 10m
	}
	return max(milli, requested), milli > requested
}

// Raise returns a copy of a spec with its boosted requests, and whether any was raised.
func (b *Boost) Raise(spec *corev1.PodSpec) (boosted *corev1.PodSpec, raised bool) {
	boosted = spec.DeepCopy()
	for i := range boosted.Containers {
		if milli, more := b.CPU(&boosted.Containers[i]); more {
			boosted.Containers[i].Resources.Requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(milli, resource.DecimalSI)
			raised = true
		}
	}
	return boosted, raised
}

// BoostFor picks from CustomsOf(KindBoost) the one that applies to a pod, or nil.
func BoostFor(boosts []*Custom, namespace string, podLabels map[string]string) *Custom {
	for _, c := range boosts {
		if c.Namespace == namespace && c.Boost.Selects(podLabels) {
			return c
		}
	}
	return nil
}

type boostObject struct {
	Selector *metav1.LabelSelector `json:"selector"`
	Spec     struct {
		Selector       *metav1.LabelSelector `json:"selector"`
		ResourcePolicy struct {
			ContainerPolicies []struct {
				ContainerName string `json:"containerName"`
				Match         struct {
					Type  string `json:"type"`
					Value string `json:"value"`
				} `json:"matchContainers"`
				Increase struct {
					Value int32 `json:"value"`
				} `json:"percentageIncrease"`
				Fixed struct {
					Requests *resource.Quantity `json:"requests"`
				} `json:"fixedResources"`
			} `json:"containerPolicies"`
		} `json:"resourcePolicy"`
		DurationPolicy struct {
			Condition *struct{} `json:"podCondition"`
			Fixed     *struct{} `json:"fixedDuration"`
		} `json:"durationPolicy"`
	} `json:"spec"`
}

func (*Reducer) boost(c *Custom, o *boostObject) Change {
	duration := o.Spec.DurationPolicy
	c.Boost = &Boost{
		Selector: o.Selector, Misplaced: o.Spec.Selector, Ends: duration.Condition != nil || duration.Fixed != nil,
	}
	for _, p := range o.Spec.ResourcePolicy.ContainerPolicies {
		c.Boost.Policies = append(c.Boost.Policies, BoostPolicy{
			Container: cmp.Or(p.Match.Value, p.ContainerName), Regex: p.Match.Type == "RegexName",
			Percent: int64(p.Increase.Value), Requests: p.Fixed.Requests,
		})
	}
	return Change{Custom: c}
}
