package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

func TestOwnSandboxDemoRunsAsMeantWithoutTheUsersKubeconfig(t *testing.T) {
	// Not parallel: a control plane that is short of CPU keeps dead endpoints, and the demo then rightly reports them.
	unreadable := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(unreadable, []byte("{not a kubeconfig"), 0o600))
	scratch := t.TempDir()
	testcluster.Command(t, "demo").With("KUBECONFIG="+unreadable, "TMPDIR="+scratch).
		Expect(0, "simulated kubelets", "PASS (drain)", "FAIL (abrupt)", "FAIL (gke)", "requests would fail",
			"(503)", "PASS (gke)",
			"finished as expected")
	left, err := os.ReadDir(scratch)
	must(t, err)
	equal(t, "temporary files left", len(left), 0)
}

func TestDemoSaysHowToGetTheSandbox(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(testcluster.Program("spotchaos"))
	must(t, err)
	alone := testcluster.Command(t, "demo").With("PATH=" + t.TempDir())
	alone.Path = filepath.Join(t.TempDir(), "spotchaos")
	if os.Link(testcluster.Program("spotchaos"), alone.Path) != nil {
		must(t, os.WriteFile(alone.Path, program, 0o700))
	}
	alone.Expect(3, "spotchaos-sandbox", "make build")
}
