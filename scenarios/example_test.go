package scenarios_test

import (
	"fmt"

	"github.com/spotchaos/spotchaos/scenarios"
)

func ExampleParse() {
	_, err := scenarios.Parse("drill.yaml", []byte(`apiVersion: spotchaos.io/v1
kind: Scenario
steps:
  - take: {method: gke, notise: 30s}
`))
	fmt.Println(err)
	// Output: drill.yaml:4: steps[0].take.notise: unknown key; did you mean "notice"?
}
