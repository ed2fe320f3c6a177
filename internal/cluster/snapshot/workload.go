package snapshot

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// The built-in kinds that own pods, and the pod that has no owner.
const (
	KindDeployment            = "Deployment"
	KindReplicaSet            = "ReplicaSet"
	KindReplicationController = "ReplicationController"
	KindStatefulSet           = "StatefulSet"
	KindDaemonSet             = "DaemonSet"
	KindJob                   = "Job"
	KindCronJob               = "CronJob"
	KindPod                   = "Pod"
)

// Workload is an object that makes pods.
type Workload struct {
	Meta
	Kind string `json:"kind"`
	// Replicas is a Job's parallelism. It is nil where a manifest leaves it out.
	Replicas *int32                `json:"replicas,omitempty"`
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Template is nil for a Deployment's ReplicaSet that has been scaled to nothing.
	Template *Template `json:"template,omitempty"`
	// Revision is the one that a StatefulSet is being brought to.
	Revision string `json:"revision,omitempty"`
	// Rolling is set while pods of an older revision remain.
	Rolling bool `json:"rolling,omitempty"`
	// MinReadySeconds is how long a pod must have been Ready before its controller counts it as available.
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// Paused is set for a Deployment whose rollout is paused.
	Paused bool `json:"paused,omitempty"`
	// Recreate is set for a Deployment that stops all its old pods before it starts new ones.
	Recreate bool `json:"recreate,omitempty"`
	// NoSurge is set for a Deployment whose rolling update has a maxSurge of 0.
	NoSurge bool `json:"noSurge,omitempty"`
	// These are the limits of a Deployment's rolling update. They are nil where a manifest leaves them out.
	MaxSurge       *intstr.IntOrString `json:"maxSurge,omitempty"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// ServiceName is the headless Service that gives each pod of a StatefulSet its DNS name.
	ServiceName string `json:"serviceName,omitempty"`
	// Ordered is set for a StatefulSet that starts its pods one by one.
	Ordered        bool   `json:"ordered,omitempty"`
	ClaimTemplates []*PVC `json:"claimTemplates,omitempty"`
	Job            *Job   `json:"job,omitempty"`
	// TemplateFrom is a Rollout's workloadRef. See Cluster.Link.
	TemplateFrom *Ref `json:"templateFrom,omitempty"`
	// Parts are a JobSet's replicated jobs. Its own Template and Job are those of the part that a disruption fails
	// soonest.
	Parts Parts `json:"parts,omitempty"`
}

// Template is what a workload's next pod will be.
type Template struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Node is set if the template names one.
	Node string  `json:"node,omitempty"`
	Spec SpecRef `json:"spec"`
}

// Job is what only Jobs and CronJobs have.
type Job struct {
	BackoffLimit          *int32                    `json:"backoffLimit,omitempty"`
	BackoffLimitPerIndex  *int32                    `json:"backoffLimitPerIndex,omitempty"`
	MaxFailedIndexes      *int32                    `json:"maxFailedIndexes,omitempty"`
	ActiveDeadlineSeconds *int64                    `json:"activeDeadlineSeconds,omitempty"`
	Completions           *int32                    `json:"completions,omitempty"`
	FailurePolicy         *batchv1.PodFailurePolicy `json:"failurePolicy,omitempty"`
	// Indexed is set for the completionMode Indexed.
	Indexed bool `json:"indexed,omitempty"`
	// WaitsForExit is set if a terminating pod is not replaced until it has ended.
	WaitsForExit bool  `json:"waitsForExit,omitempty"`
	Suspended    bool  `json:"suspended,omitempty"`
	Succeeded    int32 `json:"succeeded,omitempty"`
	Failed       int32 `json:"failed,omitempty"`
	Complete     bool  `json:"complete,omitempty"`
	// FailedIndexes lists the indexes that have failed permanently, as the Job's status does: "1,3-5".
	FailedIndexes string `json:"failedIndexes,omitempty"`
	// SetRestarts is how often its JobSet starts over once disruptions have failed this Job.
	SetRestarts int32 `json:"setRestarts,omitempty"`
	// Failure is the reason why the Job has failed permanently.
	Failure string `json:"failure,omitempty"`
}

// Ref names the workload.
func (w *Workload) Ref() Ref { return Ref{Kind: w.Kind, Name: w.Name, UID: w.UID} }

// Wanted is the number of pods that the workload asks for now.
func (w *Workload) Wanted() int {
	wanted := ptr.Deref(w.Replicas, 1)
	switch job := w.Job; {
	case w.Deleting, job != nil && (job.Suspended || job.Complete || job.Failure != ""):
		return 0
	case job != nil && job.Completions == nil && job.Succeeded > 0:
		return 0 // one success says that a work queue is empty, and no pod is replaced after it
	case job != nil && job.Completions != nil:
		wanted = min(wanted, max(*job.Completions-job.Succeeded, 0))
	}
	return int(wanted)
}

// disruptedExitCodes are those of a container that SIGTERM ends, and of one that SIGKILL does.
var disruptedExitCodes = [...]int32{143, 137}

// OnDisruption is the worse of what the Job does with a disrupted pod that SIGTERM ends, and with one that SIGKILL
// does.
func (j *Job) OnDisruption() batchv1.PodFailurePolicyAction {
	actions := []batchv1.PodFailurePolicyAction{j.onExit(disruptedExitCodes[0]), j.onExit(disruptedExitCodes[1])}
	for _, worse := range []batchv1.PodFailurePolicyAction{
		batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionFailIndex, batchv1.PodFailurePolicyActionCount,
	} {
		if slices.Contains(actions, worse) {
			return worse
		}
	}
	return batchv1.PodFailurePolicyActionIgnore
}

func (j *Job) onExit(code int32) batchv1.PodFailurePolicyAction {
	if i := j.ruleFor(code); i >= 0 {
		return j.FailurePolicy.Rules[i].Action
	}
	return batchv1.PodFailurePolicyActionCount
}

// ruleFor finds the first rule that matches a disrupted pod, as the Job controller's matchPodFailurePolicy does.
func (j *Job) ruleFor(code int32) int {
	disrupted := func(pattern batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
		return pattern.Type == corev1.DisruptionTarget && (pattern.Status == "" || pattern.Status == corev1.ConditionTrue)
	}
	rules := ptr.Deref(j.FailurePolicy, batchv1.PodFailurePolicy{}).Rules
	return slices.IndexFunc(rules, func(rule batchv1.PodFailurePolicyRule) bool {
		if codes := rule.OnExitCodes; codes != nil {
			return slices.Contains(codes.Values, code) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
		}
		return slices.ContainsFunc(rule.OnPodConditions, disrupted)
	})
}

// RetriesLeft is how many more pods may fail before the Job, or one of its indexes, does.
func (j *Job) RetriesLeft() int {
	const defaultBackoffLimit = 6
	if j.BackoffLimitPerIndex != nil {
		return int(*j.BackoffLimitPerIndex)
	}
	return int(ptr.Deref(j.BackoffLimit, defaultBackoffLimit) - j.Failed)
}

// Template reduces a pod template.
func (r *Reducer) Template(t *corev1.PodTemplateSpec) *Template {
	if t == nil {
		return nil
	}
	template := r.templateWithoutSpec(t)
	template.Node, template.Spec = t.Spec.NodeName, r.Spec(&t.Spec)
	return template
}

func (r *Reducer) templateWithoutSpec(t *corev1.PodTemplateSpec) *Template {
	return &Template{Labels: r.sharedMap(t.Labels), Annotations: allowedAnnotations(t.Annotations)}
}

// templateReducer lets a ListReader skip a spec that it has already decoded.
type templateReducer func(*corev1.PodTemplateSpec) *Template

func (r *Reducer) deployment(o *appsv1.Deployment, template templateReducer) *Workload {
	rolling := ptr.Deref(o.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	return &Workload{
		Meta: r.Meta(o), Kind: KindDeployment, Replicas: o.Spec.Replicas, Selector: r.sharedSelector(o.Spec.Selector),
		Template: template(&o.Spec.Template), Rolling: o.Status.UpdatedReplicas < o.Status.Replicas,
		MinReadySeconds: o.Spec.MinReadySeconds, Paused: o.Spec.Paused,
		MaxSurge: rolling.MaxSurge, MaxUnavailable: rolling.MaxUnavailable,
		Recreate: o.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType,
		NoSurge:  rolling.MaxSurge != nil && strings.TrimSuffix(rolling.MaxSurge.String(), "%") == "0",
	}
}

func (r *Reducer) replicaSet(o *appsv1.ReplicaSet, template templateReducer) *Workload {
	w := &Workload{
		Meta: r.Meta(o), Kind: KindReplicaSet, Replicas: o.Spec.Replicas, Selector: r.sharedSelector(o.Spec.Selector),
		MinReadySeconds: o.Spec.MinReadySeconds,
	}
	if w.Owner == nil || w.Wanted() > 0 {
		w.Template = template(&o.Spec.Template)
	}
	return w
}

func (r *Reducer) replicationController(o *corev1.ReplicationController) *Workload {
	return &Workload{
		Meta: r.Meta(o), Kind: KindReplicationController, Replicas: o.Spec.Replicas,
		Selector: &metav1.LabelSelector{MatchLabels: o.Spec.Selector}, Template: r.Template(o.Spec.Template),
		MinReadySeconds: o.Spec.MinReadySeconds,
	}
}

func (r *Reducer) statefulSet(o *appsv1.StatefulSet) *Workload {
	w := &Workload{
		Meta: r.Meta(o), Kind: KindStatefulSet, Replicas: o.Spec.Replicas, Selector: r.sharedSelector(o.Spec.Selector),
		Template: r.Template(&o.Spec.Template), Revision: o.Status.UpdateRevision,
		Rolling:         o.Status.UpdatedReplicas < o.Status.Replicas,
		Ordered:         o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		MinReadySeconds: o.Spec.MinReadySeconds, ServiceName: o.Spec.ServiceName,
	}
	for i := range o.Spec.VolumeClaimTemplates {
		w.ClaimTemplates = append(w.ClaimTemplates, r.claim(&o.Spec.VolumeClaimTemplates[i]))
	}
	return w
}

func (r *Reducer) daemonSet(o *appsv1.DaemonSet) *Workload {
	return &Workload{
		Meta: r.Meta(o), Kind: KindDaemonSet, Selector: r.sharedSelector(o.Spec.Selector),
		Template: r.Template(&o.Spec.Template), MinReadySeconds: o.Spec.MinReadySeconds,
	}
}

func (r *Reducer) cronJob(o *batchv1.CronJob) *Workload {
	return r.JobTemplate(r.Meta(o), KindCronJob, &o.Spec.JobTemplate.Spec)
}

func (r *Reducer) job(o *batchv1.Job) *Workload {
	w := r.JobTemplate(r.Meta(o), KindJob, &o.Spec)
	w.Job.Succeeded, w.Job.Failed = o.Status.Succeeded, o.Status.Failed
	w.Job.FailedIndexes = ptr.Deref(o.Status.FailedIndexes, "")
	for _, condition := range o.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		switch condition.Type {
		case batchv1.JobComplete, batchv1.JobSuccessCriteriaMet:
			w.Job.Complete = true
		case batchv1.JobFailed, batchv1.JobFailureTarget:
			w.Job.Failure = condition.Reason
		}
	}
	return w
}

// JobTemplate reduces the spec of a Job, or of the Jobs that an object of another kind makes.
func (r *Reducer) JobTemplate(meta Meta, kind string, spec *batchv1.JobSpec) *Workload {
	return &Workload{
		Meta: meta, Kind: kind, Replicas: spec.Parallelism, Selector: spec.Selector, Template: r.Template(&spec.Template),
		Job: &Job{
			BackoffLimit: spec.BackoffLimit, BackoffLimitPerIndex: spec.BackoffLimitPerIndex,
			MaxFailedIndexes: spec.MaxFailedIndexes, ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds,
			Completions: spec.Completions, FailurePolicy: spec.PodFailurePolicy, Suspended: ptr.Deref(spec.Suspend, false),
			Indexed:      ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion,
			WaitsForExit: spec.PodFailurePolicy != nil || ptr.Deref(spec.PodReplacementPolicy, "") == batchv1.Failed,
		},
	}
}

// WaitsForPodToEnd reports whether the workload replaces a pod only after a kubelet has confirmed that it ended.
// It is false for a nil workload.
func (w *Workload) WaitsForPodToEnd() bool {
	return w != nil && (w.Kind == KindStatefulSet || (w.Job != nil && w.Job.WaitsForExit))
}
