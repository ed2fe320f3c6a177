package snapshot

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// This file follows Strimzi's defaults and labels: https://strimzi.io/docs/operators/latest/configuring.html

const (
	strimziCluster = "strimzi.io/cluster"
	strimziImage   = "quay.io/strimzi/kafka"
)

// strimziPods is the part that all of Strimzi's kinds share.
type strimziPods struct {
	Replicas  *int32                      `json:"replicas"`
	Resources corev1.ResourceRequirements `json:"resources"`
	Storage   strimziStorage              `json:"storage"`
	Template  struct {
		Pod struct {
			operatedPod
			Metadata    metav1.ObjectMeta   `json:"metadata"`
			Affinity    *corev1.Affinity    `json:"affinity"`
			Tolerations []corev1.Toleration `json:"tolerations"`
			Grace       *int64              `json:"terminationGracePeriodSeconds"`
		} `json:"pod"`
	} `json:"template"`
}

type strimziStorage struct {
	Type    string           `json:"type"`
	Class   string           `json:"class"`
	Volumes []strimziStorage `json:"volumes"`
}

// claim is nil unless a volume is persistent.
func (s strimziStorage) claim() *PVC {
	for _, volume := range append([]strimziStorage{s}, s.Volumes...) {
		if volume.Type == "persistent-claim" {
			return operatedClaim(volume.Class)
		}
	}
	return nil
}

// strimziComponent describes the pods that Strimzi calls CLUSTER-COMPONENT.
func (r *Reducer) strimziComponent(p *strimziPods, cluster, component string, port int32) *Operated {
	pod := p.Template.Pod
	pod.Resources = p.Resources
	grace := ptr.Deref(pod.Grace, corev1.DefaultTerminationGracePeriodSeconds)
	spec := pod.spec(component, strimziImage, "/var/lib/"+component, port, grace)
	spec.Affinity, spec.Tolerations = pod.Affinity, pod.Tolerations
	claim := p.Storage.claim()
	if claim == nil {
		spec.Volumes = operatedEmptyDir()
	}
	own := labels.Set{strimziCluster: cluster, "strimzi.io/name": cluster + "-" + component}
	return &Operated{
		Replicas: max(ptr.Deref(p.Replicas, 0), 0), PodLabels: labels.Merge(pod.Metadata.Labels, own), Selector: own,
		Spec: r.Spec(spec).Spec, Storage: claim, OwnPDBs: true,
	}
}

type kafkaObject struct {
	Spec struct {
		Kafka     strimziPods  `json:"kafka"`
		ZooKeeper *strimziPods `json:"zookeeper"`
	} `json:"spec"`
}

func (r *Reducer) kafka(c *Custom, o *kafkaObject) Change {
	c.Operated = r.strimziComponent(&o.Spec.Kafka, c.Name, "kafka", 9092)
	if o.Spec.ZooKeeper != nil {
		c.Operated.Groups = map[string]*Operated{"zookeeper": r.strimziComponent(o.Spec.ZooKeeper, c.Name, "zookeeper", 2181)}
	}
	return Change{Custom: c}
}

type strimziObject struct {
	Spec strimziPods `json:"spec"`
}

func (r *Reducer) kafkaPool(c *Custom, o *strimziObject) Change {
	c.Operated = r.strimziComponent(&o.Spec, cmp.Or(c.Labels[strimziCluster], c.Name), "kafka", 9092)
	c.Operated.Selector["strimzi.io/pool-name"], c.Operated.PodLabels["strimzi.io/pool-name"] = c.Name, c.Name
	return Change{Custom: c}
}

// kafkaClient reduces a kind whose pods keep all their state in Kafka.
func kafkaClient(component string, port int32) func(*Reducer, *Custom, *strimziObject) Change {
	return func(r *Reducer, c *Custom, o *strimziObject) Change {
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, new(int32(1)))
		c.Operated = r.strimziComponent(&o.Spec, c.Name, component, port)
		return Change{Custom: c}
	}
}

// linkKafkaPools lets node pools stand for a Kafka's brokers. A pool gets from the Kafka what it does not set itself.
func (c *Cluster) linkKafkaPools() {
	pools := c.CustomsOf(KindKafkaPool)
	for _, kafka := range c.CustomsOf(KindKafka) {
		if kafka.Operated == nil || (kafka.Owner != nil && kafka.Owner.Kind == KindKafka) {
			continue // it is linked already, or it is the ZooKeeper
		}
		own := slices.DeleteFunc(slices.Clone(pools), func(pool *Custom) bool {
			return pool.Namespace != kafka.Namespace || pool.Labels[strimziCluster] != kafka.Name
		})
		for _, pool := range own {
			pool.Operated.Spec = inherit(pool.Operated.Spec, kafka.Operated.Spec)
		}
		// With no replicas and no pools in sight, nothing is known of its brokers.
		if len(own) > 0 || kafka.Operated.Replicas == 0 {
			kafka.Operated, kafka.Delegated = nil, len(own) > 0
		}
	}
}

func inherit(pool, kafka *Spec) *Spec {
	spec := pool.Copy()
	if spec.Affinity == nil && len(spec.Tolerations)+len(spec.TopologySpreadConstraints) == 0 {
		spec.Affinity, spec.Tolerations = kafka.Affinity, kafka.Tolerations
		spec.TopologySpreadConstraints = kafka.TopologySpreadConstraints
	}
	if len(spec.Containers[0].Resources.Requests) == 0 {
		spec.Containers[0].Resources = kafka.Containers[0].Resources
	}
	return new(Reducer).Spec(spec).Spec
}
