// Command informers is the benchmark's baseline: plain client-go informers for the kinds that a drill reads.
// It prints a line once their caches are full, and waits to be killed.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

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
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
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
