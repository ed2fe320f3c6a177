package placement

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Requests is what the scheduler sets aside for a pod: its containers and
// sidecars, or its costliest init step if that is more, and its overhead.
func Requests(spec *corev1.PodSpec) corev1.ResourceList {
	pod := &corev1.Pod{Spec: *spec}
	// The library adds to these quantities and returns them, and a fraction such as 1.5Gi is held behind a pointer.
	pod.Spec.Resources = spec.Resources.DeepCopy()
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

var one = resource.MustParse("1")

// amounts holds CPU in thousandths of a core and the rest in whole units, as the scheduler does.
type amounts map[corev1.ResourceName]int64

func amountsOf(spec *corev1.PodSpec) amounts {
	all := amounts{corev1.ResourcePods: 1}
	for name, quantity := range Requests(spec) {
		if value := amount(name, quantity); value > 0 {
			all[name] = value
		}
	}
	return all
}

func amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	const most = 1 << 50 // beyond any machine, and far from overflowing a sum
	if (quantity.AsApproximateFloat64() > most/1000 && name == corev1.ResourceCPU) ||
		quantity.AsApproximateFloat64() > most {
		return most
	}
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// Format writes an amount of a resource (CPU in thousandths) as a manifest would. Bytes round up to a whole Mi.
func Format(name corev1.ResourceName, value int64) string {
	const mebibyte = 1 << 20
	switch name {
	case corev1.ResourceCPU:
		return fmt.Sprintf("%dm", value)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return resource.NewQuantity((value+mebibyte-1)/mebibyte*mebibyte, resource.BinarySI).String()
	}
	return resource.NewQuantity(value, resource.BinarySI).String()
}
