// This program is built as a module of its own, so it can use only the public API.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/spotchaos/spotchaos/chaos"
	"github.com/spotchaos/spotchaos/drain"
	"github.com/spotchaos/spotchaos/scenarios"
)

type deleteAll struct{}

func (deleteAll) Take(ctx context.Context, door drain.Door, pods []drain.Pod) error {
	for _, pod := range pods {
		if err := door.Delete(ctx, pod, 7*time.Second); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	kubeconfig, namespace, node := os.Args[1], os.Args[2], os.Args[3]
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	check(err)
	scenario, err := scenarios.Load("drain")
	check(err)
	scenario.Targets = scenarios.Targets{Selector: os.Args[4], Nodes: []string{node}}

	stages := map[chaos.Stage]bool{}
	opts := chaos.Options{
		Config: config, Context: "mine", StateNamespace: namespace, Method: deleteAll{},
		OnProgress: func(p chaos.Progress) { stages[p.Stage] = true },
	}
	res, err := chaos.Run(context.Background(), scenario, opts)
	check(err)
	cleanup, err := chaos.Cleanup(context.Background(), opts)
	check(err)
	fmt.Println(res.Verdict, res.Method, res.Cluster.Context, *res.Pods[0].GraceSeconds, stages[chaos.StageRecovering],
		len(cleanup.Undone), scenario.Takes()[0].Method, config.QPS)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
