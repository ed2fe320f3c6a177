package judge_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

func TestAnEventsMessageCanDecideTheCause(t *testing.T) {
	for _, c := range []struct{ reason, message, cause string }{
		{"PreemptScheduled", "Preempt Scheduled: Tue, 05 Jan 2027 10:00:31 GMT", "preemption"},
		{"PreemptScheduled", "IMDS query failed, exit code: 28", "unknown"},
		{"DisruptionTerminating", "Disrupting Node: Drifted/Replace", "upgrade"},
		{"DisruptionTerminating", "Disrupting Node: Underutilized/Delete", "scale-down"},
	} {
		s := newScript(replicaSet, 1, 1)
		s.take(true)
		about := corev1.ObjectReference{Kind: "Node", Name: "n1", UID: "n1"}
		s.add(1, record.Entry{
			Event: snapshot.ReduceEvent(&corev1.Event{InvolvedObject: about, Reason: c.reason, Message: c.message}),
		})
		s.end(5, result.EndedTimeout)
		expect(t, c.message, s.judge().Nodes[0].Cause, c.cause)
	}
}
