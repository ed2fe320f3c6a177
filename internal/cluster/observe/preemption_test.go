package observe

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAnUnplannedShutdownOfASpotNodeIsAPreemption(t *testing.T) {
	spot, onDemand := map[string]string{"karpenter.sh/capacity-type": "spot"}, map[string]string{}
	for _, c := range []struct {
		name string
		// events are in order, as "reason" or "reason:message". A node without labels has been deleted.
		events    []string
		labels    map[string]string
		preempted bool
	}{
		{"a spot node shuts down", []string{"Shutdown"}, spot, true},
		{"a node shuts down and is deleted", []string{"Shutdown"}, nil, true},
		{"an on-demand node shuts down", []string{"Shutdown"}, onDemand, false},
		{"the cluster autoscaler removes it", []string{"ScaleDown", "Shutdown"}, nil, false},
		{"Karpenter consolidates it", []string{"DisruptionTerminating:Underutilized", "Shutdown"}, nil, false},
		{"it is drained first", []string{"NodeNotSchedulable", "Shutdown"}, spot, false},
		{"it was uncordoned again", []string{"NodeNotSchedulable", "NodeSchedulable", "Shutdown"}, spot, true},
		{"it is cordoned afterwards", []string{"Shutdown", "NodeNotSchedulable"}, spot, true},
		{"AWS maintenance", []string{"TerminatingOnInterruption", "Shutdown"}, spot, false},
		{"an AWS spot notice", []string{"SpotInterrupted", "TerminatingOnInterruption", "Shutdown"}, nil, true},
		{"an AKS eviction", []string{"SpotEvictionIncoming:Preempt Started."}, nil, true},
		{"an AKS advisory", []string{"SpotEvictionIncoming:SpotRebalanceRecommendation Advisory"}, nil, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			traces := preemptionTraces{}
			for i, event := range c.events {
				reason, message, _ := strings.Cut(event, ":")
				_ = traces.addEvent(&corev1.Event{
					InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: "n"}, Reason: reason, Message: message,
					LastTimestamp: metav1.NewTime(time.Unix(int64(1000+i), 0)),
				})
			}
			if c.labels != nil {
				_ = traces.addNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: c.labels}})
			}
			if got := !traces["n"].preemptedAt().IsZero(); got != c.preempted {
				t.Errorf("preempted: got %t, want %t", got, c.preempted)
			}
		})
	}
}
