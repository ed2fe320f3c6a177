package writer

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/drain"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

func TestWhoseCordonItIsFollowsFromManagedFields(t *testing.T) {
	const cordon, mark = `"f:spec":{"f:unschedulable":{}}`, `"f:metadata":{"f:annotations":{"f:spotchaos.io/cordon":{}}}`
	for _, c := range []struct {
		manager, fields string
		someoneElse     bool
	}{
		{fieldManager, cordon + "," + mark, false},
		{"kubectl-cordon", cordon, true},
		{"velero", cordon + "," + mark, false},
		{"kubelet", `"f:status":{}`, false},
	} {
		node := &corev1.Node{}
		node.ManagedFields = []metav1.ManagedFieldsEntry{
			{Manager: c.manager, FieldsV1: metav1.NewFieldsV1("{" + c.fields + "}")},
		}
		if got := cordonedBySomeoneElse(node); got != c.someoneElse {
			t.Errorf("%s owns %s: got %t", c.manager, c.fields, got)
		}
	}
}

func TestAPodThatIsNotATargetIsNeverWritten(t *testing.T) {
	w := newWriter(nil, &lock{}) // With no connection, any request would panic.
	pod := &snapshot.Pod{Meta: snapshot.Meta{Namespace: "shop", Name: "web", UID: "1"}, Node: "not-cordoned"}
	if err := w.SetTargets([]*snapshot.Pod{pod}); err == nil {
		t.Error("a pod on a node that the run has not cordoned became a target")
	}
	if err := w.Delete(t.Context(), drain.Pod{Namespace: "shop", Name: "web", UID: "1"}, time.Second); err == nil {
		t.Error("the delete was accepted")
	}
}
