// Command informers is the benchmark's baseline: client-go informers for the kinds that a drill reads.
// It prints a line once their caches are full, and waits to be killed.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/spotchaos/spotchaos/internal/cluster/observe"
)

func main() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1 // the client's own rate limit is not what is measured
	factory := informers.NewSharedInformerFactoryWithOptions(kubernetes.NewForConfigOrDie(config), 0,
		informers.WithTransform(strip))
	for _, resource := range observe.Resources {
		if _, err := factory.ForResource(resource.GroupVersionResource); err != nil {
			log.Fatal(err)
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	fmt.Println("ready")
	<-ctx.Done()
}

// strip drops the large fields that a drill does not need, as a careful controller would.
func strip(object any) (any, error) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	switch o := object.(type) {
	case *corev1.Pod:
		stripSpec(&o.Spec)
		for i := range o.Status.ContainerStatuses {
			status := &o.Status.ContainerStatuses[i]
			status.Image, status.ImageID, status.ContainerID = "", "", ""
			status.Resources, status.AllocatedResources, status.VolumeMounts, status.User = nil, nil, nil, nil
		}
	case *appsv1.ReplicaSet:
		stripSpec(&o.Spec.Template.Spec)
	case *appsv1.Deployment:
		stripSpec(&o.Spec.Template.Spec)
	case *corev1.Node:
		o.Status.Images = nil
	}
	return object, nil
}

func stripSpec(spec *corev1.PodSpec) {
	for i := range spec.Containers {
		c := &spec.Containers[i]
		c.Command, c.Args, c.Env, c.EnvFrom, c.VolumeMounts, c.SecurityContext = nil, nil, nil, nil, nil, nil
	}
}
