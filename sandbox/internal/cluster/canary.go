package cluster

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

const canaryName = "sandbox-canary"

// awaitControllers proves that the cluster works: a Deployment gets a pod, the scheduler finds it
// no node, and the garbage collector removes it again.
func awaitControllers(ctx context.Context, client kubernetes.Interface) error {
	// A ReplicaSet that is refused a pod for want of its ServiceAccount would back off.
	for _, namespace := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		err := poll(ctx, func(ctx context.Context) (bool, error) {
			_, err := client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
			return err == nil, nil
		})
		if err != nil {
			return err
		}
	}
	awaitPods := func(done func([]corev1.Pod) bool) error {
		return poll(ctx, func(ctx context.Context) (bool, error) {
			pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx,
				metav1.ListOptions{LabelSelector: "app=" + canaryName})
			return err == nil && done(pods.Items), err
		})
	}

	deployments := client.AppsV1().Deployments(metav1.NamespaceSystem)
	if _, err := deployments.Create(ctx, canary(), metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := awaitPods(func(pods []corev1.Pod) bool {
		return len(pods) > 0 && len(pods[0].Status.Conditions) > 0
	}); err != nil {
		return err
	}
	if err := deployments.Delete(ctx, canaryName, metav1.DeleteOptions{}); err != nil {
		return err
	}
	if err := awaitPods(func(pods []corev1.Pod) bool { return len(pods) == 0 }); err != nil {
		return err
	}
	return client.CoreV1().Events(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{})
}

func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, done)
}

func canary() *appsv1.Deployment {
	labels := map[string]string{"app": canaryName}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: canaryName},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "canary", Image: "canary"}}},
			},
		},
	}
}
