package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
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

// lendTemplates gives each Rollout the template that its workloadRef names; one that names
// nothing here keeps none. A lender with no replicas of its own gets the Rollout as its owner.
func (c *Cluster) lendTemplates() {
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
	MaxRestarts int32        `json:"maxRestarts"`
	Rules       []jobSetRule `json:"rules"`
}

type jobSetRule struct {
	Action   string   `json:"action"`
	Reasons  []string `json:"onJobFailureReasons"`
	Messages []string `json:"onJobFailureMessagePatterns"`
	Targets  []string `json:"targetReplicatedJobs"`
}

// matches holds if each list that is not empty has a match. https://jobset.sigs.k8s.io/docs/tasks/failure_policy/
func (r jobSetRule) matches(replicatedJob, reason, message string) bool {
	fits := func(pattern string) bool {
		matched, _ := regexp.MatchString(pattern, message) // JobSet refuses a pattern that does not compile
		return matched
	}
	return (len(r.Targets) == 0 || slices.Contains(r.Targets, replicatedJob)) &&
		(len(r.Reasons) == 0 || slices.Contains(r.Reasons, reason)) &&
		(len(r.Messages) == 0 || slices.ContainsFunc(r.Messages, fits))
}

// restarts is how often the set starts over when disruptions fail the replicated job of this name.
func (p jobSetPolicy) restarts(name string, part *Workload) int32 {
	reason, message := part.failureByDisruption()
	i := slices.IndexFunc(p.Rules, func(rule jobSetRule) bool { return rule.matches(name, reason, message) })
	switch {
	case i >= 0 && p.Rules[i].Action == "FailJobSet":
		return 0
	case i >= 0 && strings.HasSuffix(p.Rules[i].Action, "AndIgnoreMaxRestarts"):
		return UnlimitedRestarts
	}
	return p.MaxRestarts
}

// failureByDisruption is the condition that a Job gets once disruptions have failed it, in the Job controller's words.
// https://github.com/kubernetes/kubernetes/blob/master/pkg/controller/job/pod_failure_policy.go
func (w *Workload) failureByDisruption() (reason, message string) {
	for _, code := range disruptedExitCodes {
		i := w.Job.ruleFor(code)
		if w.Job.onExit(code) != batchv1.PodFailurePolicyActionFailJob {
			continue
		}
		pod, rule := w.Namespace+"/"+w.Name, w.Job.FailurePolicy.Rules[i]
		cause := "Pod " + pod + " has condition DisruptionTarget"
		if codes, containers := rule.OnExitCodes, w.Template.Spec.Containers; codes != nil && len(containers) > 0 {
			container := ptr.Deref(codes.ContainerName, containers[0].Name)
			cause = fmt.Sprintf("Container %s for pod %s failed with exit code %d", container, pod, code)
		}
		return batchv1.JobReasonPodFailurePolicy, fmt.Sprintf("%s matching FailJob rule at index %d", cause, i)
	}
	if w.Job.BackoffLimitPerIndex != nil {
		return batchv1.JobReasonFailedIndexes, "Job has failed indexes"
	}
	return batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"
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
		meta := Meta{
			UID: ManifestUID(KindJobSet+KindJob, c.Namespace, name), Namespace: c.Namespace, Name: name, Owner: new(set.Ref()),
		}
		part := r.JobTemplate(meta, KindJob, &replicated.Template.Spec)
		part.Replicas = new(ptr.Deref(replicated.Replicas, 1) * int32(part.Wanted()))
		part.Job.Completions = nil // it is per copy of the Job, and is now in Replicas
		part.Job.SetRestarts = o.Spec.FailurePolicy.restarts(replicated.Name, part)
		if set.Job == nil || endurance(part.Job) < endurance(set.Job) {
			set.Template, set.Job = part.Template, part.Job
		}
		set.Parts, pods = append(set.Parts, part), pods+*part.Replicas
	}
	set.Replicas = &pods
	return Change{Workload: set}
}

type scaledObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Target targetRef `json:"scaleTargetRef"`
		Min    int32     `json:"minReplicaCount"`
		Max    *int32    `json:"maxReplicaCount"`
	} `json:"spec"`
}

// scaledObject ignores idleReplicaCount, which can only be 0: whenever the workload runs, it has minReplicaCount pods.
// https://keda.sh/docs/latest/reference/scaledobject-spec/
func (*Reducer) scaledObject(c *Custom, o *scaledObject) Change {
	const kedaDefaultMax = 100
	scaler := &HPA{
		Meta: c.Meta, Kind: KindScaledObject, Target: o.Spec.Target.ref(),
		Min: o.Spec.Min, Max: ptr.Deref(o.Spec.Max, kedaDefaultMax),
	}
	// Any value pauses but one that reads as false.
	if value, stated := o.Metadata.Annotations[KEDAPaused]; stated {
		paused, err := strconv.ParseBool(value)
		scaler.Paused = paused || err != nil
	}
	if count, err := strconv.ParseInt(o.Metadata.Annotations[KEDAPausedReplicas], 10, 32); err == nil {
		scaler.PausedReplicas = new(int32(count))
	}
	return Change{HPA: scaler}
}

// The annotations that pause a ScaledObject.
const (
	KEDAPaused         = "autoscaling.keda.sh/paused"
	KEDAPausedReplicas = "autoscaling.keda.sh/paused-replicas"
)
