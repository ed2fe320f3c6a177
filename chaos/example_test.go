package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/spotchaos/spotchaos/chaos"
	"github.com/spotchaos/spotchaos/scenarios"
)

// Report needs no cluster. This recording was stored by the first release.
func ExampleReport() {
	res, err := chaos.Report("../internal/analysis/runfolder/testdata/v1")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %d of %d pods recovered\n", res.Verdict, res.Summary.Recovered, res.Summary.Victims)
	// Output: fail: 4 of 4 pods recovered
}

func ExampleRun() {
	scenario, err := scenarios.Load("gke")
	if err != nil {
		log.Fatal(err)
	}
	scenario.Targets.Namespaces = []string{"shop"}

	res, err := chaos.Run(context.Background(), scenario, chaos.Options{
		Context:    "staging",
		OnProgress: func(p chaos.Progress) { fmt.Println(p.Stage, p.WaitingFor) },
	})
	if errors.Is(err, chaos.ErrLeftovers) {
		_, err = chaos.Cleanup(context.Background(), chaos.Options{Context: "staging"})
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Verdict, res.Reason)
}

// Bad input is refused before the cluster is contacted.
func ExampleDryRun_badInput() {
	_, err := chaos.DryRun(context.Background(), &scenarios.Scenario{}, chaos.Options{})
	fmt.Println(errors.Is(err, chaos.ErrBadInput))
	// Output: true
}
