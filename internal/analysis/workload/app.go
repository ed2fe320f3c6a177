// Package workload holds what the packages lint and cause both know about a workload: what it runs, what it keeps,
// where it may go, and the fixes that change those things.
package workload

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
	"github.com/spotchaos/spotchaos/internal/util/say"
)

// App is a workload as all rules see it, so that they can share their fixes.
type App struct {
	rule.Subject
	Name  string
	Index *Index
	// Workload is nil for a bare pod, and for an owner of a kind that a snapshot does not hold.
	Workload    *snapshot.Workload
	Labels      map[string]string
	Annotations map[string]string
	Spec        *snapshot.Spec
	Replicas    int
	HPA         *snapshot.HPA
	Services    []*snapshot.Service
	PDBs        []*snapshot.PDB
	Role        Role
	// Server is nil unless a container runs a known program. store is the same, if it holds state and no role says
	// otherwise.
	Server, Store *server
	// Suspicion says why a program that is not known may keep data. A role settles that.
	Suspicion string
	// WhyShieldLeaves is empty if a shield of its namespace would delete its pods.
	WhyShieldLeaves string
}

func (x *Index) AppOf(pod *snapshot.Pod) *App {
	owner := x.OwnerOf(pod)
	return x.App(rule.Subject{Namespace: pod.Namespace, Ref: owner}, x.Workloads[owner.UID], TemplateOf(pod))
}

func TemplateOf(pod *snapshot.Pod) *snapshot.Template {
	return &snapshot.Template{Labels: pod.Labels, Annotations: pod.Annotations, Spec: pod.Spec}
}

func (x *Index) App(about rule.Subject, workload *snapshot.Workload, template *snapshot.Template) *App {
	a := &App{
		Subject: about, Name: about.Ref.Name, Index: x, Workload: workload,
		Labels: template.Labels, Annotations: template.Annotations, Spec: template.Spec.Spec,
		HPA: x.HPAOf(about.Namespace, about.Ref),
		Services: lists.Where(x.ServicesFor(about.Namespace, template.Labels), func(s *snapshot.Service) bool {
			return s.Reaches(template.Spec.Spec)
		}),
		PDBs: x.PDBsFor(about.Namespace, template.Labels),
	}
	if workload != nil {
		a.Replicas = workload.Wanted()
	} else {
		a.Replicas = x.Wanted(about.Ref.UID)
	}
	a.WhyShieldLeaves = x.WhyShieldLeavesPodsOf(about.Namespace, about.Ref, template)
	a.Server = serverOf(a)
	a.Role = roleOf(a)
	switch {
	case a.Server == nil && a.Role == "":
		a.Suspicion = suspicionOf(a)
	case a.Server != nil && a.Server.HoldsState() && a.Role != RoleStateless && a.Role != RoleWorker:
		a.Store = a.Server
	}
	return a
}

// Template is the spec that a patch would change. A pod's own has admission's additions too.
func (a *App) Template() *snapshot.Spec {
	if a.Workload != nil && a.Workload.Template != nil {
		return a.Workload.Template.Spec.Spec
	}
	return a.Spec
}

// Operated is nil unless the workload is an object of a known operator.
func (a *App) Operated() *snapshot.Operated {
	if custom := a.Index.Customs[a.Ref.UID]; custom != nil {
		return custom.Operated
	}
	return nil
}

// Annotation reads one of ours from the workload, or else from its pods.
func (a *App) Annotation(key string) string {
	if a.Workload == nil {
		return a.Annotations[key]
	}
	return cmp.Or(a.Workload.Annotations[key], a.Annotations[key])
}

func (a *App) Bare() bool { return a.Ref.Kind == snapshot.KindPod }

// Job is nil unless the pods are a Job's.
func (a *App) Job() *snapshot.Job {
	if a.Workload == nil {
		return nil
	}
	return a.Workload.Job
}

// Replicated reports whether an owner keeps a number of these pods running.
func (a *App) Replicated() bool {
	return !a.Bare() && a.Job() == nil && a.Ref.Kind != snapshot.KindDaemonSet && !runsOnce(a.Spec)
}

func runsOnce(spec *snapshot.Spec) bool {
	return spec.RestartPolicy == corev1.RestartPolicyNever || spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// Main is the container that takes the traffic: the first with a port, or else the first.
func (a *App) Main() *corev1.Container {
	if len(a.Spec.Containers) == 0 {
		return &corev1.Container{}
	}
	i := slices.IndexFunc(a.Spec.Containers, func(c corev1.Container) bool { return len(c.Ports) > 0 })
	return &a.Spec.Containers[max(i, 0)]
}

// Container falls back on main for a name that the pod does not have.
func (a *App) Container(name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{a.Spec.Containers, a.Spec.InitContainers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return a.Main()
}

// PreStop is the longest sleep of any container's hook.
func (a *App) PreStop() (sleep time.Duration) {
	for _, c := range a.Spec.LongRunning() {
		sleep = max(sleep, a.Spec.HookOf(&c).Pause())
	}
	return sleep
}

// Disks names the claims that follow a pod from node to node, one node at a time.
func (a *App) Disks() []string {
	claims := a.singleNodeClaims(a.Spec)
	if len(claims) == 0 && a.Workload != nil {
		for _, claim := range a.Workload.ClaimTemplates {
			claims = append(claims, claim.Name)
		}
	}
	return claims
}

// sharedDisks names the disks that every replica would ask for, because the template names their claim.
func (a *App) sharedDisks() []string {
	if a.Workload == nil {
		return nil
	}
	return a.singleNodeClaims(a.Template())
}

// RolloutWaitsForDisk reports whether a new pod would start while an old one holds its PVC on another node.
func (a *App) RolloutWaitsForDisk() bool {
	return a.Ref.Kind == snapshot.KindDeployment && len(a.sharedDisks()) > 0 && !a.Workload.Recreate && !a.Workload.NoSurge
}

func (a *App) singleNodeClaims(spec *snapshot.Spec) (claims []string) {
	for _, volume := range spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil && !source.ReadOnly {
			if claim := a.Index.PVC(a.Namespace, source.ClaimName); claim == nil || claim.SingleNode() {
				claims = append(claims, source.ClaimName)
			}
		}
	}
	return claims
}

// PVCs lists the claims that are known, and the templates of more.
func (a *App) PVCs() (pvcs []*snapshot.PVC) {
	for _, volume := range a.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil && a.Index.PVC(a.Namespace, source.ClaimName) != nil {
			pvcs = append(pvcs, a.Index.PVC(a.Namespace, source.ClaimName))
		}
	}
	if a.Workload != nil {
		pvcs = append(pvcs, a.Workload.ClaimTemplates...)
	}
	return pvcs
}

// Pods includes those of the StatefulSets that an operator's object has made.
func (a *App) Pods() []*snapshot.Pod {
	pods := a.Index.PodsOf(a.Ref.UID)
	if a.Operated() != nil {
		for _, child := range a.Index.Children(a.Ref.UID) {
			pods = slices.Concat(pods, a.Index.PodsOf(child.UID))
		}
	}
	return pods
}

func (a *App) Placeholder() bool { return a.Index.Placeholder(a.Spec) }

func (a *App) Serving() []*snapshot.Pod { return lists.Where(a.Pods(), (*snapshot.Pod).Serving) }

func (x *Index) OnSpot(pod *snapshot.Pod) bool {
	node := x.Node(pod.Node)
	return node != nil && provider.Identify(node).Spot
}

func Names[T snapshot.Object](objects []T) string {
	return say.Few(lists.Distinct(objects, func(object T) string { return object.Metadata().Name }))
}

func NodesOf(pods []*snapshot.Pod) []string {
	return lists.Distinct(pods, func(pod *snapshot.Pod) string { return pod.Node })
}

func Seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func BadProbe(service, problem string) *rule.Finding {
	return rule.Found("The annotation %s of Service %s cannot be used: %s.", snapshot.ProbeAnnotation, service, problem).
		FixedBy(rule.Advise("List paths that answer a GET with a status from 200 to 399, such as \"/, 8080/search?q=a\"."))
}
