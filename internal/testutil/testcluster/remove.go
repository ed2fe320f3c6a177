package testcluster

import (
	"context"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Remove removes the world's pools, workloads and nodes. That keeps a shared sandbox small, since each drill reads
// all of it.
func (w *World) Remove() {
	ctx, all, apps, core := context.Background(), metav1.ListOptions{}, w.Client.AppsV1(), w.Client.CoreV1()
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	pools, err := core.ConfigMaps(metav1.NamespaceSystem).List(ctx,
		metav1.ListOptions{LabelSelector: "sandbox.spotchaos.io/pool"})
	Must(w.T, err)
	for _, pool := range pools.Items {
		if strings.HasPrefix(pool.Name+"-", w.Name+"-") {
			Must(w.T, core.ConfigMaps(pool.Namespace).Delete(ctx, pool.Name, now))
		}
	}
	Must(w.T, errors.Join(
		apps.Deployments(w.Name).DeleteCollection(ctx, now, all), apps.ReplicaSets(w.Name).DeleteCollection(ctx, now, all),
		apps.StatefulSets(w.Name).DeleteCollection(ctx, now, all), apps.DaemonSets(w.Name).DeleteCollection(ctx, now, all),
		w.Client.BatchV1().Jobs(w.Name).DeleteCollection(ctx, now, all), core.Pods(w.Name).DeleteCollection(ctx, now, all),
		core.Nodes().DeleteCollection(ctx, now, metav1.ListOptions{LabelSelector: w.Selector()}),
	))
}
