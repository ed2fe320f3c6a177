package snapshot

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Operated is an object from which an operator makes pods, such as a Prometheus or a Kafka.
type Operated struct {
	// Replicas is a database's instances, and a Prometheus's replicas of each of its Shards.
	Replicas int32 `json:"replicas"`
	Shards   int32 `json:"shards,omitempty"`
	// PodLabels and Spec are those of the operator's pods, as far as the object decides them.
	PodLabels map[string]string `json:"podLabels,omitempty"`
	Spec      *Spec             `json:"spec"`
	// Storage is nil where the data is on an emptyDir.
	Storage *PVC `json:"storage,omitempty"`
	// RemoteWrite is set for a Prometheus that sends its samples elsewhere.
	RemoteWrite bool `json:"remoteWrite,omitempty"`
	// Replica is set for a database that follows another cluster, and so has no primary.
	Replica bool `json:"replica,omitempty"`
	// OwnPDBs is set if the operator makes the PodDisruptionBudgets itself.
	OwnPDBs bool `json:"ownBudgets,omitempty"`
	// Selector picks its pods and workloads in a live cluster, if their owner references do not lead to it.
	Selector map[string]string `json:"selector,omitempty"`
	// Groups are its other pods by name, such as a RayCluster's workers. Link makes an object of each.
	Groups map[string]*Operated `json:"groups,omitempty"`
}

// Workload presents an Operated object as the workload that its pods make up. Its UID is the object's.
func (c *Custom) Workload() *Workload {
	o := c.Operated
	w := &Workload{
		Meta: c.Meta, Kind: c.Kind, Replicas: new(o.Replicas * max(o.Shards, 1)),
		Selector: &metav1.LabelSelector{MatchLabels: o.PodLabels},
		Template: &Template{Labels: o.PodLabels, Spec: SpecRef{o.Spec}},
	}
	if o.Storage != nil {
		w.ClaimTemplates = []*PVC{o.Storage}
	}
	return w
}

// operatedPod holds the fields that most operators take over from a pod spec.
type operatedPod struct {
	Resources         corev1.ResourceRequirements       `json:"resources"`
	PriorityClassName string                            `json:"priorityClassName"`
	SchedulerName     string                            `json:"schedulerName"`
	Spread            []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
}

func (p operatedPod) spec(name, image, dataPath string, port int32, grace int64) *corev1.PodSpec {
	return &corev1.PodSpec{
		PriorityClassName: p.PriorityClassName, SchedulerName: p.SchedulerName, TopologySpreadConstraints: p.Spread,
		TerminationGracePeriodSeconds: &grace,
		Containers: []corev1.Container{{
			Name: name, Image: image, Resources: p.Resources, Ports: []corev1.ContainerPort{{ContainerPort: port}},
			VolumeMounts: []corev1.VolumeMount{{Name: operatedVolume, MountPath: dataPath}},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}},
			},
		}},
	}
}

const operatedVolume = "data"

func operatedEmptyDir() []corev1.Volume {
	return []corev1.Volume{
		{Name: operatedVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}
}

func operatedClaim(class string) *PVC {
	return &PVC{
		Meta: Meta{Name: operatedVolume}, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClass: class,
	}
}

type monitorObject struct {
	Spec struct {
		operatedPod
		Replicas     *int32              `json:"replicas"`
		Shards       int32               `json:"shards"`
		Image        string              `json:"image"`
		PodMetadata  metav1.ObjectMeta   `json:"podMetadata"`
		NodeSelector map[string]string   `json:"nodeSelector"`
		Tolerations  []corev1.Toleration `json:"tolerations"`
		Affinity     *corev1.Affinity    `json:"affinity"`
		Grace        *int64              `json:"terminationGracePeriodSeconds"`
		RemoteWrite  []struct{}          `json:"remoteWrite"`
		Storage      struct {
			EmptyDir  *struct{}                     `json:"emptyDir"`
			Ephemeral *struct{}                     `json:"ephemeral"`
			Claim     *corev1.PersistentVolumeClaim `json:"volumeClaimTemplate"`
		} `json:"storage"`
	} `json:"spec"`
}

// monitor follows the Prometheus operator's defaults and labels.
func (r *Reducer) monitor(c *Custom, o *monitorObject) Change {
	name, port, grace := strings.ToLower(c.Kind), int32(9090), int64(600)
	own := labels.Set{
		"app.kubernetes.io/name": name, "app.kubernetes.io/instance": c.Name,
		"app.kubernetes.io/managed-by": "prometheus-operator", name: c.Name,
	}
	if c.Kind == KindAlertmanager {
		port, grace = 9093, 120
	} else {
		own["operator.prometheus.io/name"] = c.Name
	}
	c.Operated = &Operated{
		Replicas: ptr.Deref(o.Spec.Replicas, 1), Shards: o.Spec.Shards, RemoteWrite: len(o.Spec.RemoteWrite) > 0,
		PodLabels: labels.Merge(o.Spec.PodMetadata.Labels, own),
	}
	spec := o.Spec.spec(name, cmp.Or(o.Spec.Image, "quay.io/prometheus/"+name), "/"+name, port,
		ptr.Deref(o.Spec.Grace, grace))
	spec.NodeSelector, spec.Tolerations, spec.Affinity = o.Spec.NodeSelector, o.Spec.Tolerations, o.Spec.Affinity
	if storage := o.Spec.Storage; storage.Claim != nil && storage.EmptyDir == nil && storage.Ephemeral == nil {
		c.Operated.Storage = operatedClaim(ptr.Deref(storage.Claim.Spec.StorageClassName, ""))
	} else {
		spec.Volumes = operatedEmptyDir()
	}
	c.Operated.Spec = r.Spec(spec).Spec
	return Change{Custom: c}
}

type postgresObject struct {
	Spec struct {
		operatedPod
		Instances         *int32            `json:"instances"`
		ImageName         string            `json:"imageName"`
		StopDelay         *int64            `json:"stopDelay"`
		EnablePDB         *bool             `json:"enablePDB"`
		InheritedMetadata metav1.ObjectMeta `json:"inheritedMetadata"`
		Storage           struct {
			StorageClass string `json:"storageClass"`
		} `json:"storage"`
		Replica struct {
			Enabled bool   `json:"enabled"`
			Self    string `json:"self"`
			Primary string `json:"primary"`
		} `json:"replica"`
		Affinity struct {
			NodeSelector map[string]string    `json:"nodeSelector"`
			NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity"`
			Tolerations  []corev1.Toleration  `json:"tolerations"`
			Apart        *bool                `json:"enablePodAntiAffinity"`
			ApartType    string               `json:"podAntiAffinityType"`
			TopologyKey  string               `json:"topologyKey"`
		} `json:"affinity"`
	} `json:"spec"`
}

// postgres follows CloudNativePG's defaults and labels.
func (r *Reducer) postgres(c *Custom, o *postgresObject) Change {
	const defaultStopDelay = 1800
	own, placement, replica := labels.Set{
		"cnpg.io/cluster": c.Name, "cnpg.io/podRole": "instance",
	}, o.Spec.Affinity, o.Spec.Replica
	spec := o.Spec.spec("postgres", cmp.Or(o.Spec.ImageName, "ghcr.io/cloudnative-pg/postgresql"),
		"/var/lib/postgresql/data", 5432,
		ptr.Deref(o.Spec.StopDelay, defaultStopDelay))
	spec.NodeSelector, spec.Tolerations = placement.NodeSelector, placement.Tolerations
	spec.Affinity = &corev1.Affinity{NodeAffinity: placement.NodeAffinity}
	apart := corev1.PodAffinityTerm{
		TopologyKey:   cmp.Or(placement.TopologyKey, corev1.LabelHostname),
		LabelSelector: &metav1.LabelSelector{MatchLabels: own},
	}
	switch {
	case !ptr.Deref(placement.Apart, true):
	case placement.ApartType == "required":
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{apart},
		}
	default:
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 100, PodAffinityTerm: apart},
			},
		}
	}
	c.Operated = &Operated{
		Replicas: ptr.Deref(o.Spec.Instances, 1), PodLabels: labels.Merge(o.Spec.InheritedMetadata.Labels, own),
		Spec:    r.Spec(spec).Spec,
		Storage: operatedClaim(o.Spec.Storage.StorageClass), OwnPDBs: ptr.Deref(o.Spec.EnablePDB, true),
		Replica: replica.Enabled || (replica.Primary != "" && replica.Primary != cmp.Or(replica.Self, c.Name)),
	}
	return Change{Custom: c}
}

type zalandoObject struct {
	Spec struct {
		Instances    int32                       `json:"numberOfInstances"`
		Image        string                      `json:"dockerImage"`
		Resources    corev1.ResourceRequirements `json:"resources"`
		Priority     string                      `json:"podPriorityClassName"`
		Tolerations  []corev1.Toleration         `json:"tolerations"`
		NodeAffinity *corev1.NodeAffinity        `json:"nodeAffinity"`
		Standby      *struct{}                   `json:"standby"`
		Volume       struct {
			StorageClass string `json:"storageClass"`
		} `json:"volume"`
	} `json:"spec"`
}

// zalando follows the defaults and labels of Zalando's operator.
// https://postgres-operator.readthedocs.io/en/latest/reference/cluster_manifest/
func (r *Reducer) zalando(c *Custom, o *zalandoObject) Change {
	const defaultGrace = 300
	own := labels.Set{"application": "spilo", "cluster-name": c.Name}
	pod := operatedPod{Resources: o.Spec.Resources, PriorityClassName: o.Spec.Priority}
	spec := pod.spec("postgres", cmp.Or(o.Spec.Image, "ghcr.io/zalando/spilo"), "/home/postgres/pgdata",
		5432, defaultGrace)
	spec.Tolerations, spec.Affinity = o.Spec.Tolerations, &corev1.Affinity{NodeAffinity: o.Spec.NodeAffinity}
	c.Operated = &Operated{
		Replicas: max(o.Spec.Instances, 0), PodLabels: own, Selector: own, Spec: r.Spec(spec).Spec,
		Storage: operatedClaim(o.Spec.Volume.StorageClass), OwnPDBs: true, Replica: o.Spec.Standby != nil,
	}
	return Change{Custom: c}
}
