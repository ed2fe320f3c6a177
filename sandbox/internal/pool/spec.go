package pool

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/sandbox/internal/behavior"
	"github.com/spotchaos/spotchaos/sandbox/internal/release"
)

// unset marks a number whose key was left out.
const unset = -1

// A lossPolicy is what the cloud does about a machine that has died.
type lossPolicy string

const (
	replace  lossPolicy = "replace"
	sameName lossPolicy = "same-name"
	reboot   lossPolicy = "reboot"
	keep     lossPolicy = "keep"
)

type strategy string

const (
	surge     strategy = "surge"
	blueGreen strategy = "blue-green"
)

// A spec is a pool's ConfigMap, parsed. docs/reference/sandbox.md explains each key.
type spec struct {
	labels, annotations map[string]string
	taints              []corev1.Taint
	zones               []string
	capacity            corev1.ResourceList
	provider            provider
	computeClassRule    int
	version             string

	size, min, max int
	boot           time.Duration
	stockOut       bool
	onLoss         lossPolicy

	priority       int
	migrateBack    bool
	scaleDownAfter time.Duration

	strategy                 strategy
	maxSurge, maxUnavailable int
	batchSize                int
	batchSoak, soak          time.Duration
	drainTimeout             time.Duration
}

func (s *spec) autoscaled() bool { return s.max != unset }

func (s *spec) setters() map[string]setter {
	return map[string]setter{
		"labels":             s.setLabels,
		"annotations":        s.setAnnotations,
		"taints":             s.setTaints,
		"zones":              s.setZones,
		"cpu":                quantity(s.capacity, corev1.ResourceCPU),
		"memory":             quantity(s.capacity, corev1.ResourceMemory),
		"pods":               quantity(s.capacity, corev1.ResourcePods),
		"provider":           oneOf(&s.provider, gce, aws, azure),
		"compute-class-rule": count(&s.computeClassRule),
		"version":            s.setVersion,
		"size":               count(&s.size),
		"min":                count(&s.min),
		"max":                count(&s.max),
		"boot":               duration(&s.boot),
		"stock-out":          boolean(&s.stockOut),
		"on-loss":            oneOf(&s.onLoss, replace, sameName, reboot, keep),
		"priority":           count(&s.priority),
		"migrate-back":       boolean(&s.migrateBack),
		"scale-down-after":   duration(&s.scaleDownAfter),
		"upgrade":            oneOf(&s.strategy, surge, blueGreen),
		"max-surge":          count(&s.maxSurge),
		"max-unavailable":    count(&s.maxUnavailable),
		"batch-size":         count(&s.batchSize),
		"batch-soak":         duration(&s.batchSoak),
		"soak":               duration(&s.soak),
		"drain-timeout":      duration(&s.drainTimeout),
	}
}

// parseSpec reports all the faults of a pool at once.
func parseSpec(name string, data map[string]string) (*spec, error) {
	s := &spec{
		zones:            []string{"zone-a"},
		capacity:         maps.Clone(behavior.DefaultCapacity),
		provider:         gce,
		computeClassRule: unset,
		version:          release.Kubernetes,
		size:             unset,
		max:              unset,
		onLoss:           replace,
		scaleDownAfter:   behavior.Never,
		strategy:         surge,
		maxSurge:         1,
		batchSize:        1,
		drainTimeout:     time.Hour,
	}
	var faults []error
	setters := s.setters()
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if set, known := setters[key]; !known {
			faults = append(faults, fmt.Errorf("%s: pools have no such key", key))
		} else if err := set(data[key]); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", key, err))
		}
	}
	return s, errors.Join(append(faults, s.contradictions(name)...)...)
}

func (s *spec) contradictions(name string) []error {
	// A node's name is the pool's and a number, and must fit the hostname label.
	const longestName = 56
	var faults []error
	check := func(ok bool, fault string) {
		if !ok {
			faults = append(faults, errors.New(fault))
		}
	}
	check(len(name) <= longestName, fmt.Sprintf("the pool's name is longer than %d characters", longestName))
	check(!s.autoscaled() || s.min <= s.max, "min is above max")
	check(s.size == unset || s.size == s.clamp(s.size), "size is not between min and max")
	check(s.autoscaled() || (!s.migrateBack && s.scaleDownAfter == behavior.Never),
		"migrate-back and scale-down-after need max")
	check(s.maxSurge+s.maxUnavailable > 0, "max-surge and max-unavailable are both 0")
	check(s.batchSize > 0, "batch-size is 0")
	return faults
}

func (s *spec) clamp(size int) int {
	if s.autoscaled() {
		size = min(size, s.max)
	}
	return max(size, s.min)
}
