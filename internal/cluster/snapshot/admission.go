package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Admission does to a pod spec what the API server's LimitRanger, Priority and RuntimeClass plugins do to a new pod.
// https://kubernetes.io/docs/reference/access-authn-authz/admission-controllers/
type Admission struct {
	// limitRanges and quotas are by namespace, and the classes by name.
	limitRanges, quotas map[string][]*Custom
	runtimeClasses      map[string]*RuntimeClass
	// priorityClasses holds the global default under the empty name.
	priorityClasses map[string]*PriorityClass
}

// NewAdmission gathers the objects of a cluster that admission reads.
func NewAdmission(c *Cluster) *Admission {
	a := &Admission{
		limitRanges: map[string][]*Custom{}, quotas: map[string][]*Custom{},
		runtimeClasses: map[string]*RuntimeClass{}, priorityClasses: map[string]*PriorityClass{},
	}
	for name, value := range SystemPriorities {
		a.priorityClasses[name] = &PriorityClass{Value: value}
	}
	for _, o := range c.Customs.Sorted() {
		switch {
		case o.LimitRange != nil:
			a.limitRanges[o.Namespace] = append(a.limitRanges[o.Namespace], o)
		case o.ResourceQuota != nil:
			a.quotas[o.Namespace] = append(a.quotas[o.Namespace], o)
		case o.RuntimeClass != nil:
			a.runtimeClasses[o.Name] = o.RuntimeClass
		case o.PriorityClass != nil:
			a.priorityClasses[o.Name] = o.PriorityClass
			// Of several global defaults, the API server takes the lowest.
			if known := a.priorityClasses[""]; o.PriorityClass.Default && (known == nil || o.PriorityClass.Value < known.Value) {
				a.priorityClasses[""] = o.PriorityClass
			}
		}
	}
	return a
}

// LimitRanges lists those of a namespace.
func (a *Admission) LimitRanges(namespace string) []*Custom { return a.limitRanges[namespace] }

// Quotas lists the ResourceQuotas of a namespace.
func (a *Admission) Quotas(namespace string) []*Custom { return a.quotas[namespace] }

// MissingClasses names the classes that a spec refers to and that are not known, such as "PriorityClass high".
func (a *Admission) MissingClasses(spec *Spec) (missing []string) {
	if name := spec.PriorityClassName; name != "" && spec.Priority == nil {
		missing = append(missing, KindPriorityClass+" "+name)
	}
	if name := spec.RuntimeClassName; name != nil && a.runtimeClasses[*name] == nil && len(spec.Overhead) == 0 {
		missing = append(missing, KindRuntimeClass+" "+*name)
	}
	return missing
}

// Admit returns the spec that a new pod gets, which is the same pointer if nothing changes.
// A spec that has been admitted before gains only what has been added to the cluster since.
func (a *Admission) Admit(namespace string, spec *Spec) *Spec {
	admitted := *spec
	for _, o := range a.limitRanges[namespace] {
		admitted.InitContainers = o.LimitRange.fillIn(admitted.InitContainers)
		admitted.Containers = o.LimitRange.fillIn(admitted.Containers)
	}
	a.setPriority(&admitted)
	if name := spec.RuntimeClassName; name != nil && a.runtimeClasses[*name] != nil {
		a.runtimeClasses[*name].addTo(&admitted.PodSpec)
	}
	if reflect.DeepEqual(&admitted, spec) {
		return spec
	}
	encoded, _ := admitted.Marshal() // generated code that fails only on a short buffer
	digest := sha256.Sum256(append(encoded, spec.ID...))
	admitted.ID = hex.EncodeToString(digest[:8])
	return &admitted
}

func (a *Admission) setPriority(spec *Spec) {
	switch class := a.priorityClasses[spec.PriorityClassName]; {
	case spec.Priority != nil:
	case class != nil:
		spec.Priority = new(class.Value)
		if class.NeverPreempts {
			spec.PreemptionPolicy = new(corev1.PreemptNever)
		}
	case spec.Placeholder(): // its class is not known, but the name says that it is below the default
		spec.Priority = new(int32(-1))
	}
}

func (l *LimitRange) fillIn(containers []corev1.Container) []corev1.Container {
	over := func(defaults, stated corev1.ResourceList) corev1.ResourceList {
		if len(defaults) == 0 {
			return stated
		}
		merged := maps.Clone(defaults)
		maps.Copy(merged, stated)
		return merged
	}
	containers = slices.Clone(containers)
	for i := range containers {
		resources := &containers[i].Resources
		resources.Requests, resources.Limits = over(l.Requests, resources.Requests), over(l.Limits, resources.Limits)
	}
	return containers
}

func (c *RuntimeClass) addTo(spec *corev1.PodSpec) {
	if len(spec.Overhead) == 0 && len(c.Overhead) > 0 {
		spec.Overhead = c.Overhead
	}
	if len(c.NodeSelector) > 0 {
		spec.NodeSelector = labels.Merge(c.NodeSelector, spec.NodeSelector)
	}
	for _, toleration := range c.Tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(own corev1.Toleration) bool {
			return own.MatchToleration(&toleration)
		}) {
			spec.Tolerations = append(slices.Clip(spec.Tolerations), toleration)
		}
	}
}

// AdmitTemplates replaces the spec of each template, and of each pod that no API server has seen, with the
// spec that its pods will get. Every command that plans ahead then sees the same pods.
func (c *Cluster) AdmitTemplates() {
	a := NewAdmission(c)
	for uid, w := range c.Workloads {
		c.Workloads[uid] = a.admitWorkload(w)
	}
	for uid, o := range c.Customs {
		if o.Operated != nil && o.Operated.Spec != nil {
			custom, operated := *o, *o.Operated
			operated.Spec, custom.Operated = a.Admit(o.Namespace, operated.Spec), &operated
			c.Customs[uid] = &custom
		}
	}
	for uid, pod := range c.Pods {
		if pod.Phase == "" && pod.Created == 0 {
			admitted := *pod
			admitted.Spec.Spec = a.Admit(pod.Namespace, pod.Spec.Spec)
			c.Pods[uid] = &admitted
		}
	}
}

func (a *Admission) admitWorkload(original *Workload) *Workload {
	w := *original
	if w.Template != nil {
		w.Template = new(*w.Template)
		w.Template.Spec.Spec = a.Admit(w.Namespace, w.Template.Spec.Spec)
	}
	w.Parts = slices.Clone(w.Parts)
	for i, part := range w.Parts {
		w.Parts[i] = a.admitWorkload(part)
	}
	return &w
}
