package snapshot

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"
)

// Namespace matters for its labels, its opt-out and whether it is being deleted.
type Namespace struct{ Meta }

// HPA is whatever owns a workload's replica count.
type HPA struct {
	Meta
	Kind string `json:"kind"`
	// Target has no UID: scalers choose by name.
	Target Ref   `json:"target"`
	Min    int32 `json:"min"`
	Max    int32 `json:"max"`
	// Paused is set if the scaler leaves the count where it is.
	Paused bool `json:"paused,omitempty"`
	// PausedReplicas is set if the scaler holds the count at this number, whatever Min and Max say.
	PausedReplicas *int32 `json:"pausedReplicas,omitempty"`
}

func (r *Reducer) scaler(o *autoscalingv2.HorizontalPodAutoscaler) *HPA {
	return &HPA{
		Meta: r.Meta(o), Kind: "HorizontalPodAutoscaler",
		Target: Ref{Kind: o.Spec.ScaleTargetRef.Kind, Name: o.Spec.ScaleTargetRef.Name},
		Min:    ptr.Deref(o.Spec.MinReplicas, 1), Max: o.Spec.MaxReplicas,
	}
}

// Replicas is how many pods a workload really runs.
type Replicas struct {
	// Now is the count once the autoscaler, if there is one, has brought it within its bounds.
	Now int
	// Min is the count to which the autoscaler may lower it. Without one, it equals Now.
	Min int
}

// Replicas is the one count that check, capacity, size and rehearse all use.
func (x *Index) Replicas(w *Workload) Replicas {
	wanted, scaler := w.Wanted(), x.HPAOf(w.Namespace, w.Ref())
	switch {
	case scaler == nil || w.Deleting:
	case scaler.PausedReplicas != nil:
		wanted = max(int(*scaler.PausedReplicas), 0)
	case scaler.Paused:
	case wanted == 0 && scaler.Kind != KindScaledObject:
		// An HPA leaves a workload alone that has been scaled to zero. KEDA does not.
		// https://kubernetes.io/docs/concepts/workloads/autoscaling/horizontal-pod-autoscale/
	default:
		least := max(int(scaler.Min), 0)
		return Replicas{Now: max(min(wanted, int(scaler.Max)), least), Min: least}
	}
	return Replicas{Now: wanted, Min: wanted}
}

type scaleTarget struct{ namespace, kind, name string }

// HPAOf finds the autoscaler of a workload, or returns nil.
func (x *Index) HPAOf(namespace string, workload Ref) *HPA {
	return Derived(x, scalersByTarget)[scaleTarget{namespace, workload.Kind, workload.Name}]
}

func scalersByTarget(x *Index) map[scaleTarget]*HPA {
	scalers := map[scaleTarget]*HPA{}
	for _, scaler := range x.HPAs.Sorted() {
		// KEDA makes an HPA of its own, or takes one over. That HPA is not the one to read or edit.
		target := scaleTarget{scaler.Namespace, scaler.Target.Kind, scaler.Target.Name}
		if known := scalers[target]; known == nil || known.Kind != KindScaledObject {
			scalers[target] = scaler
		}
	}
	return scalers
}
