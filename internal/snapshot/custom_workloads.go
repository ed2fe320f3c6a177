package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

type targetRef struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (t targetRef) ref() Ref { return Ref{Kind: cmp.Or(t.Kind, KindDeployment), Name: t.Name} }

type rolloutObject struct {
	Spec struct {
		Replicas        *int32                 `json:"replicas"`
		Selector        *metav1.LabelSelector  `json:"selector"`
		Template        corev1.PodTemplateSpec `json:"template"`
		WorkloadRef     *targetRef             `json:"workloadRef"`
		MinReadySeconds int32                  `json:"minReadySeconds"`
	} `json:"spec"`
	Status struct {
		Replicas        int32 `json:"replicas"`
		UpdatedReplicas int32 `json:"updatedReplicas"`
	} `json:"status"`
}

func (r *Reducer) rollout(c *Custom, o *rolloutObject) Change {
	w := &Workload{
		Meta: c.Meta, Kind: KindRollout, Replicas: o.Spec.Replicas, Selector: o.Spec.Selector,
		Rolling: o.Status.UpdatedReplicas < o.Status.Replicas, MinReadySeconds: o.Spec.MinReadySeconds,
	}
	if o.Spec.WorkloadRef != nil {
		w.TemplateFrom = new(o.Spec.WorkloadRef.ref())
	} else {
		w.Template = r.Template(&o.Spec.Template)
	}
	return Change{Workload: w}
}

// LendTemplates gives each Rollout the template that its workloadRef names; one that names
// nothing here keeps none. A lender with no replicas of its own gets the Rollout as its owner.
func (c *Cluster) LendTemplates() {
	type name struct{ kind, namespace, name string }
	all := map[name]*Workload{}
	for _, w := range c.Workloads {
		all[name{w.Kind, w.Namespace, w.Name}] = w
	}
	for _, w := range all {
		if w.TemplateFrom == nil {
			continue
		}
		lender := all[name{w.TemplateFrom.Kind, w.Namespace, w.TemplateFrom.Name}]
		if lender == nil {
			continue
		}
		borrower := *w
		borrower.Template, borrower.Selector = lender.Template, cmp.Or(w.Selector, lender.Selector)
		c.Workloads[w.UID] = &borrower
		if lender.Wanted() == 0 && lender.Owner == nil {
			owned := *lender
			owned.Owner = new(w.Ref())
			c.Workloads[owned.UID] = &owned
		}
	}
}

// UnlimitedRestarts is the SetRestarts of a Job whose JobSet does not count disruptions.
const UnlimitedRestarts = math.MaxInt32

type jobSetObject struct {
	Spec struct {
		ReplicatedJobs []struct {
			Name     string                  `json:"name"`
			Replicas *int32                  `json:"replicas"`
			Template batchv1.JobTemplateSpec `json:"template"`
		} `json:"replicatedJobs"`
		FailurePolicy jobSetPolicy `json:"failurePolicy"`
	} `json:"spec"`
}

type jobSetPolicy struct {
	MaxRestarts int32 `json:"maxRestarts"`
	Rules       []struct {
		Action  string   `json:"action"`
		Reasons []string `json:"onJobFailureReasons"`
		Targets []string `json:"targetReplicatedJobs"`
	} `json:"rules"`
}

// restarts is how often the set starts over when disruptions fail the replicated job of this name.
func (p jobSetPolicy) restarts(name string, job *Job) int32 {
	reason := batchv1.JobReasonBackoffLimitExceeded
	if job.OnDisruption() == batchv1.PodFailurePolicyActionFailJob {
		reason = batchv1.JobReasonPodFailurePolicy
	}
	for _, rule := range p.Rules {
		switch {
		case len(rule.Reasons) > 0 && !slices.Contains(rule.Reasons, reason), len(rule.Targets) > 0 && !slices.Contains(rule.Targets, name):
		case rule.Action == "FailJobSet":
			return 0
		case strings.HasSuffix(rule.Action, "AndIgnoreMaxRestarts"):
			return UnlimitedRestarts
		default:
			return p.MaxRestarts
		}
	}
	return p.MaxRestarts
}

// Parts are workloads inside another. A file holds each with its whole spec, which no other object shares.
type Parts []*Workload

type storedPart struct {
	*Workload
	Spec *Spec `json:"spec"`
}

// MarshalJSON writes the parts with their specs.
func (p Parts) MarshalJSON() ([]byte, error) {
	stored := make([]storedPart, len(p))
	for i, part := range p {
		stored[i] = storedPart{part, part.Template.Spec.Spec}
	}
	return json.Marshal(stored)
}

// UnmarshalJSON undoes MarshalJSON.
func (p *Parts) UnmarshalJSON(encoded []byte) error {
	var stored []storedPart
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return err
	}
	for _, part := range stored {
		if part.Workload == nil || part.Template == nil || part.Spec == nil {
			return errors.New("a part of a JobSet has no pod spec")
		}
		part.Template.Spec.Spec = part.Spec
		*p = append(*p, part.Workload)
	}
	return nil
}

// endurance is how many disruptions a part of a JobSet outlives.
func endurance(j *Job) int64 {
	switch j.OnDisruption() {
	case batchv1.PodFailurePolicyActionIgnore:
		return math.MaxInt64
	case batchv1.PodFailurePolicyActionCount:
		return int64(j.SetRestarts) + int64(j.RetriesLeft())
	}
	return int64(j.SetRestarts)
}

func (r *Reducer) jobSet(c *Custom, o *jobSetObject) Change {
	set := &Workload{Meta: c.Meta, Kind: KindJobSet}
	var pods int32
	for _, replicated := range o.Spec.ReplicatedJobs {
		name := c.Name + "-" + replicated.Name
		meta := Meta{UID: ManifestUID(KindJobSet+KindJob, c.Namespace, name), Namespace: c.Namespace, Name: name, Owner: new(set.Ref())}
		part := r.JobTemplate(meta, KindJob, &replicated.Template.Spec)
		part.Replicas = new(ptr.Deref(replicated.Replicas, 1) * int32(part.Wanted()))
		part.Job.Completions = nil // it is per copy of the Job, and is now in Replicas
		part.Job.SetRestarts = o.Spec.FailurePolicy.restarts(replicated.Name, part.Job)
		if set.Job == nil || endurance(part.Job) < endurance(set.Job) {
			set.Template, set.Job = part.Template, part.Job
		}
		set.Parts, pods = append(set.Parts, part), pods+*part.Replicas
	}
	set.Replicas = &pods
	return Change{Workload: set}
}

type scaledObject struct {
	Spec struct {
		Target targetRef `json:"scaleTargetRef"`
		Idle   *int32    `json:"idleReplicaCount"`
		Min    int32     `json:"minReplicaCount"`
		Max    *int32    `json:"maxReplicaCount"`
	} `json:"spec"`
}

func (*Reducer) scaledObject(c *Custom, o *scaledObject) Change {
	const kedaDefaultMax = 100
	return Change{Scaler: &Scaler{
		Meta: c.Meta, Kind: KindScaledObject, Target: o.Spec.Target.ref(),
		Min: ptr.Deref(o.Spec.Idle, o.Spec.Min), Max: ptr.Deref(o.Spec.Max, kedaDefaultMax),
	}}
}
