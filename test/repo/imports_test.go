// Package repo tests the repository itself: the direction of its imports, and its docs.
package repo

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/spotchaos/spotchaos/"

func TestImportsPointOneWay(t *testing.T) {
	const client = "k8s.io/client-go/"
	for pkg, forbidden := range map[string][]string{
		"chaos/result":              {module, "k8s.io/"},
		"scenarios":                 {module, client},
		"drain":                     {module},
		"internal/cluster/snapshot": {module, client},
		"internal/analysis/judge":   {client, module + "internal/analysis/rule", module + "internal/output/report"},
		"internal/analysis/rule":    {client, module + "internal/analysis/judge"},
		"internal/output/report":    {client, module + "internal/analysis/judge", module + "internal/analysis/timeline"},
		"cmd/spotchaos":             {module + "sandbox", "k8s.io/kubernetes/", module + "internal/testutil/testcluster"},
	} {
		deps, err := exec.Command("go", "list", "-f", `{{join .Deps "\n"}}`, module+pkg).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", pkg, err)
		}
		for _, prefix := range forbidden {
			if strings.Contains("\n"+string(deps), "\n"+prefix) {
				t.Errorf("%s depends on %s", pkg, prefix)
			}
		}
	}
}
