package writer

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/observe"
	"github.com/spotchaos/spotchaos/internal/drill/state"
)

// copyOfKey marks a kill switch that is a copy of the cluster's, and is removed with it.
const copyOfKey = "copyOf"

// Stopped is what Stop knows of the runs that were alive.
type Stopped struct {
	// On is true once the kill switch of the namespace itself is on.
	On bool
	// Ending are the runs that have a kill switch in their state namespace now, and Unaffected the others.
	Ending, Unaffected []state.Run
	// SawAll is false if a run may have been missed, for example for lack of RBAC permissions.
	SawAll bool
}

// Stop turns on the kill switch. It needs no lock: it is for use against whoever holds it. The cluster's
// switch is also copied to the state namespace of each run, because a run may not be allowed to read the original.
func Stop(ctx context.Context, conn *kube.Connection, namespace, reason string) (Stopped, error) {
	kill := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: state.SwitchName}, Data: map[string]string{
		"version": "1", "by": state.Whoami(), "at": conn.ServerNow().UTC().Format(time.RFC3339), "reason": reason,
	}}
	errs := []error{createSwitch(ctx, conn, namespace, kill)}
	stopped := Stopped{On: errs[0] == nil}

	// Whoever may only stop drills must still be able to. So a failure to look is not an error, and SawAll reports it.
	nodes, _ := observe.ReadNodes(ctx, conn)
	runs, sawAll, _ := state.FindRuns(ctx, conn, nodes)
	stopped.SawAll, kill.Data[copyOfKey] = sawAll, state.ClusterSwitch
	for _, run := range runs {
		ends := run.Namespace == namespace && stopped.On
		if namespace == state.ClusterSwitch && run.Namespace != namespace {
			err := createSwitch(ctx, conn, run.Namespace, kill)
			ends, errs = err == nil, append(errs, err)
		}
		if ends {
			stopped.Ending = append(stopped.Ending, run)
		} else {
			stopped.Unaffected = append(stopped.Unaffected, run)
		}
	}
	return stopped, errors.Join(errs...)
}

func createSwitch(ctx context.Context, conn *kube.Connection, namespace string, kill *corev1.ConfigMap) error {
	err := kube.Retry(ctx, kube.WriteTimeout, func(ctx context.Context) error {
		_, err := conn.Client.CoreV1().ConfigMaps(namespace).Create(ctx, kill,
			metav1.CreateOptions{FieldManager: fieldManager})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the kill switch in namespace %s was not turned on: %w", namespace, conn.Explain(err))
	}
	return nil
}

// Resumed is what Resume did.
type Resumed struct {
	WasStopped bool
	// StillStopped lists the namespaces whose kill switch stays on. SawAll is false if there may be more.
	StillStopped []string
	SawAll       bool
}

// Resume turns off the kill switch, and the copies of it. One that was set for another namespace alone stays on.
func Resume(ctx context.Context, conn *kube.Connection, namespace string) (resumed Resumed, err error) {
	if resumed.WasStopped, err = deleteSwitch(ctx, conn, namespace); err != nil {
		return resumed, err
	}
	others, listErr := conn.Client.CoreV1().ConfigMaps(metav1.NamespaceAll).List(ctx,
		metav1.ListOptions{FieldSelector: state.SwitchSelector})
	resumed.SawAll = listErr == nil
	for _, kill := range others.Items {
		if kill.Data[copyOfKey] == namespace {
			deleted, deleteErr := deleteSwitch(ctx, conn, kill.Namespace)
			resumed.WasStopped, err = resumed.WasStopped || deleted, errors.Join(err, deleteErr)
			if deleteErr == nil {
				continue
			}
		}
		resumed.StillStopped = append(resumed.StillStopped, kill.Namespace)
	}
	return resumed, err
}

func deleteSwitch(ctx context.Context, conn *kube.Connection, namespace string) (existed bool, err error) {
	err = kube.Retry(ctx, kube.WriteTimeout, func(ctx context.Context) error {
		return conn.Client.CoreV1().ConfigMaps(namespace).Delete(ctx, state.SwitchName, metav1.DeleteOptions{})
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, conn.Explain(err)
}
