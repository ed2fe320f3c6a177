package snapshot

import (
	"hash/maphash"
	"maps"
	"reflect"
	"sync"
	"unique"
	"weak"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func intern[S ~string](s S) S { return unique.Make(s).Value() }

func (r *Reducer) sharedMap(m map[string]string) map[string]string {
	return shareMap(&r.labels, m, func(value string) string { return value })
}

func (r *Reducer) sharedSizes(sizes corev1.ResourceList) corev1.ResourceList {
	return shareMap(&r.sizes, sizes, func(size resource.Quantity) string { return size.String() })
}

// sharedContainers saves half of all specs' room, since admission seldom changes the containers of a template.
func (r *Reducer) sharedContainers(containers []corev1.Container) []corev1.Container {
	if len(containers) == 0 {
		return nil
	}
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	for i := range containers {
		c := &containers[i]
		// A map of quantities takes 700 bytes, and a cluster has few different ones.
		c.Resources.Requests, c.Resources.Limits = r.sharedSizes(c.Resources.Requests), r.sharedSizes(c.Resources.Limits)
		_, _ = hash.WriteString(c.Name + c.Image + c.Resources.Requests.Cpu().String()) // it cannot fail
	}
	return r.containers.share(hash.Sum64(), containers, func(shared []corev1.Container) bool {
		return reflect.DeepEqual(shared, containers)
	})
}

func (r *Reducer) sharedSelector(selector *metav1.LabelSelector) *metav1.LabelSelector {
	if selector == nil {
		return nil
	}
	return &metav1.LabelSelector{
		MatchLabels: r.sharedMap(selector.MatchLabels), MatchExpressions: selector.MatchExpressions,
	}
}

// poolSize bounds a pool, so that a watch of many days stays flat in memory.
const poolSize = 1 << 15

// sharedValues hands out one copy of equal values. When it is full it starts afresh.
type sharedValues[M any] struct {
	mu     sync.Mutex
	byHash map[uint64]M
}

var hashSeed = maphash.MakeSeed()

func shareMap[M ~map[K]V, K comparable, V any](p *sharedValues[M], m M, text func(V) string) M {
	if len(m) == 0 {
		return nil
	}
	var hash uint64 // a sum, which needs no order
	for key, value := range m {
		hash += maphash.Comparable(hashSeed, struct {
			key   K
			value string
		}{key, text(value)})
	}
	return p.share(hash, m, func(shared M) bool {
		return maps.EqualFunc(shared, m, func(a, b V) bool { return text(a) == text(b) })
	})
}

func (p *sharedValues[M]) share(hash uint64, value M, same func(M) bool) M {
	p.mu.Lock()
	defer p.mu.Unlock()
	if shared := p.byHash[hash]; same(shared) {
		return shared
	}
	if p.byHash == nil || len(p.byHash) >= poolSize {
		p.byHash = map[uint64]M{}
	}
	p.byHash[hash] = value
	return value
}

// weakPool hands out one copy of a value for as long as anyone holds it.
type weakPool[K comparable, V any] struct {
	mu      sync.Mutex
	values  map[K]weak.Pointer[V]
	sweepAt int
}

func (p *weakPool[K, V]) share(key K, build func() *V) *V {
	p.mu.Lock()
	defer p.mu.Unlock()
	if shared := p.values[key].Value(); shared != nil {
		return shared
	}
	if p.values == nil {
		p.values = map[K]weak.Pointer[V]{}
	}
	if len(p.values) >= p.sweepAt {
		maps.DeleteFunc(p.values, func(_ K, value weak.Pointer[V]) bool { return value.Value() == nil })
		p.sweepAt = 2*len(p.values) + 1024
	}
	value := build()
	p.values[key] = weak.Make(value)
	return value
}
