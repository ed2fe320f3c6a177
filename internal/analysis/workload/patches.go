package workload

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// PatchSpec patches a workload's spec. It is nil where an operator would undo the patch.
func (a *App) PatchSpec(fields ...patch.Fields) *patch.Patch {
	switch w := a.Workload; {
	case w == nil:
		return nil
	case w.Kind == snapshot.KindCronJob:
		return rule.PatchSpecOf(a.Subject, patch.Under("jobTemplate.spec", fields...))
	case w.Owner == nil:
		return rule.PatchSpecOf(a.Subject, fields...)
	case w.Owner.Kind == snapshot.KindCronJob:
		return rule.PatchSpecOf(rule.Subject{Namespace: a.Namespace, Ref: *w.Owner},
			patch.Under("jobTemplate.spec", fields...))
	}
	return nil
}

// PatchPod patches the pod template. It is nil if the restart that this causes may lose data.
func (a *App) PatchPod(fields ...patch.Fields) *patch.Patch {
	if a.RestartLosesData() {
		return nil
	}
	return a.PatchSpec(patch.Under("template.spec", fields...))
}

func (a *App) PatchContainer(name string, fields patch.Fields) *patch.Patch {
	return a.patchEachContainer(func(c *corev1.Container) patch.Fields {
		if c.Name != name {
			return nil
		}
		return fields
	})
}

// patchEachContainer skips a container that gets no fields, and an injected one, which is not in the template.
func (a *App) patchEachContainer(
	fieldsOf func(*corev1.Container) patch.Fields, podFields ...patch.Fields,
) *patch.Patch {
	if a.Workload == nil || a.Workload.Template == nil {
		return nil
	}
	list := func(key string, containers []corev1.Container) patch.Fields {
		var items []patch.Fields
		for i := range containers {
			if fields := fieldsOf(&containers[i]); fields != nil {
				items = append(items, append(patch.Set("name", containers[i].Name), fields...))
			}
		}
		return patch.List(key, items...)
	}
	spec := a.Workload.Template.Spec
	both := slices.Concat(list("containers", spec.Containers), list("initContainers", spec.InitContainers))
	if len(both) == 0 {
		return nil
	}
	return a.PatchPod(both, slices.Concat(podFields...))
}

// selector matches the workload's own pods, in every revision.
func (a *App) selector() patch.Fields {
	labels := a.Labels
	if w := a.Workload; w != nil && w.Selector != nil && len(w.Selector.MatchLabels) > 0 {
		labels = w.Selector.MatchLabels
	} else if w != nil && w.Template != nil {
		labels = w.Template.Labels
	}
	var fields []patch.Fields
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		// From Kubernetes 1.35, a pod gets these from its node.
		if key != corev1.LabelTopologyZone && key != corev1.LabelTopologyRegion {
			fields = append(fields, patch.Set(key, labels[key]))
		}
	}
	return patch.Under("matchLabels", fields...)
}
