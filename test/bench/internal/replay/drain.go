package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/flowcontrol"
)

// Drain answers cordons and evictions, and plays the recovery of each pod.
type Drain struct {
	fleet   *Fleet
	drained int

	// pace lets 500 evictions through in a second.
	pace flowcontrol.RateLimiter

	mu    sync.Mutex
	nodes map[string]*corev1.Node
	// numbers has that of each first replica by its name, and serving the Ready pods of each Deployment.
	numbers map[string]int
	serving []map[string]*corev1.Pod
	// sentAt is when an evicted pod was sent as terminating, and a replacement as Ready.
	sentAt map[string]time.Time
}

// AllowDrains is for the nodes in the first places. Their pods move to the others.
func (f *Fleet) AllowDrains(drained int) *Drain {
	d := &Drain{
		fleet: f, drained: drained, pace: flowcontrol.NewTokenBucketRateLimiter(500, 10), nodes: map[string]*corev1.Node{},
		numbers: map[string]int{},
		sentAt:  map[string]time.Time{},
	}
	for place := range f.losses {
		d.nodes[f.NodeName(place)] = f.node(place)
	}
	for n := range len(f.losses) * replicasPerNode {
		if n%replicas == 0 {
			d.serving = append(d.serving, map[string]*corev1.Pod{})
		}
		pod := f.replica(n)
		d.numbers[pod.Name], d.serving[n/replicas][pod.Name] = n, pod
	}
	f.routes.HandleFunc("/api/v1/nodes/{name}", d.serveNode)
	f.routes.HandleFunc("/api/v1/namespaces/{namespace}/pods/{name}/eviction", d.evict)
	return d
}

// Between is the true time from a pod's eviction until a replacement was Ready.
func (d *Drain) Between(evicted, replacement string) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sentAt[replacement].Sub(d.sentAt[evicted])
}

func (d *Drain) serveNode(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	node := d.nodes[r.PathValue("name")]
	if r.Method == http.MethodPatch && r.FormValue("dryRun") == "" && json.NewDecoder(r.Body).Decode(node) == nil {
		maps.DeleteFunc(node.Annotations, func(_, value string) bool { return value == "" })
		d.fleet.Publish(watch.Modified, node)
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_, _ = w.Write(envelope(kindOf(node), must(node.Marshal())))
}

func (d *Drain) evict(w http.ResponseWriter, r *http.Request) {
	if eviction := decodeBody(r).(*policyv1.Eviction); len(eviction.DeleteOptions.DryRun) == 0 &&
		d.pace.Wait(r.Context()) == nil {
		d.replace(d.numbers[eviction.Name], eviction.Name)
	}
	writeJSON(w, http.StatusCreated, metav1.Status{TypeMeta: statusType, Status: metav1.StatusSuccess})
}

// replace makes the new pod Ready after 8 s.
func (d *Drain) replace(n int, name string) {
	f, a, serving := d.fleet, service(n/replicas), d.serving[n/replicas]
	next := a.pod("ReplicaSet", a.replicaSet(1), fmt.Sprint("next-", n), f.NodeName(d.drained+n%(len(f.losses)-d.drained)))
	next.CreationTimestamp = metav1.Now()
	pending := *next
	pending.Status = corev1.PodStatus{Phase: corev1.PodPending}
	send := func(pod *corev1.Pod) {
		d.sentAt[pod.Name] = time.Now()
		f.Publish(watch.Modified, pod)
		f.Publish(watch.Modified, a.slice(slices.Collect(maps.Values(serving))))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	victim := serving[name]
	victim.DeletionTimestamp = new(metav1.Now())
	delete(serving, name)
	send(victim)
	f.Publish(watch.Added, &pending)
	time.AfterFunc(8*time.Second, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		serving[next.Name] = next
		send(next)
		f.Publish(watch.Deleted, shutDown(victim))
	})
}
