package snapshot

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// This file follows KubeRay's defaults and labels: https://ray-project.github.io/kuberay/reference/api/

// RayNodeType is the label that tells a Ray "head" from a "worker".
const RayNodeType = "ray.io/node-type"

type rayClusterSpec struct {
	Suspend bool `json:"suspend"`
	Head    struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"headGroupSpec"`
	Workers []rayWorkerGroup `json:"workerGroupSpecs"`
}

type rayWorkerGroup struct {
	Name     string                 `json:"groupName"`
	Replicas int32                  `json:"replicas"`
	Min      int32                  `json:"minReplicas"`
	Max      *int32                 `json:"maxReplicas"`
	Hosts    int32                  `json:"numOfHosts"`
	Suspend  bool                   `json:"suspend"`
	Template corev1.PodTemplateSpec `json:"template"`
}

func (g *rayWorkerGroup) pods() int32 {
	if g.Suspend {
		return 0
	}
	replicas := max(min(g.Replicas, ptr.Deref(g.Max, math.MaxInt32)), g.Min, 0)
	return int32(min(int64(replicas)*int64(max(g.Hosts, 1)), math.MaxInt32))
}

type rayClusterObject struct {
	Spec rayClusterSpec `json:"spec"`
}

func (r *Reducer) rayCluster(c *Custom, o *rayClusterObject) Change {
	group := func(template *corev1.PodTemplateSpec, replicas int32, own labels.Set) *Operated {
		if o.Spec.Suspend {
			replicas = 0
		}
		own["ray.io/cluster"] = c.Name
		template.Spec.RestartPolicy = "" // the operator replaces a pod that has ended, whatever this says
		return &Operated{
			Replicas: replicas, PodLabels: labels.Merge(template.Labels, own), Selector: own, Spec: r.Spec(&template.Spec).Spec,
		}
	}
	c.Operated = group(&o.Spec.Head.Template, 1, labels.Set{RayNodeType: "head"})
	c.Operated.Groups = map[string]*Operated{}
	for _, g := range o.Spec.Workers {
		own := labels.Set{RayNodeType: "worker", "ray.io/group": g.Name}
		c.Operated.Groups[g.Name+"-worker"] = group(&g.Template, g.pods(), own)
	}
	return Change{Custom: c}
}

type rayOwnerObject struct {
	Spec struct {
		OfService *rayClusterSpec `json:"rayClusterConfig"`
		OfJob     *rayClusterSpec `json:"rayClusterSpec"`
	} `json:"spec"`
	Status struct {
		Job string `json:"jobDeploymentStatus"`
	} `json:"status"`
}

// rayOwner reads a RayService or a RayJob as the RayCluster that it will make.
func (r *Reducer) rayOwner(c *Custom, o *rayOwnerObject) Change {
	cluster := cmp.Or(o.Spec.OfService, o.Spec.OfJob)
	if cluster == nil || o.Status.Job == "Complete" || o.Status.Job == "Failed" {
		c.Delegated = true // it uses a cluster of another's, or is over
		return Change{Custom: c}
	}
	return r.rayCluster(c, &rayClusterObject{*cluster})
}
