//go:build sandbox

package e2e

import (
	"os"
	"testing"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

// failsWhileItStops loses requests in a shutdown, and none under a delete.
var failsWhileItStops = app{
	Name: "web", Behaviour: "start=1500ms answer-errors=0s stop=4s", Container: "lifecycle: {preStop: {sleep: {seconds: 3}}}",
}

func TestADrillWithAShieldAgreesWithARealPreemption(t *testing.T) {
	w, n1 := apart(t, failsWhileItStops)
	annotateService(w, "web", "/")
	startShield(w).AwaitLog("is the leader")

	drill := w.Drill(0, "--method", "gke", "--node", n1)
	emulated := only(t, drill.Pods)
	equal(t, "shielded in the drill", emulated.Shielded, true)
	equal(t, "grace", *emulated.GraceSeconds, 15)
	mentions(t, "the caveats", drill.Caveats, "A shield runs")

	w.AwaitReady("web", 2)
	await(t, "the old pod to go", func() bool { return len(w.Pods("app=web")) == 2 })
	watch := startWatch(w)
	w.Annotate(emulated.Replacement.Node, sandboxAction, "preempt")
	watch.AwaitLog("measured")
	must(t, watch.Process.Signal(os.Interrupt))
	loss := watch.Expect(0).Result()
	real, reaction := only(t, loss.Pods), only(t, loss.Nodes).Shield
	t.Logf("phases: %v emulated, %v real", emulated.Phases, real.Phases)
	equal(t, "verdict", loss.Verdict, drill.Verdict)
	equal(t, "shielded in the preemption", real.Shielded, true)
	equal(t, "deleted", reaction.Deleted, 1)
	within(t, "the last delete", reaction.LastDeleteSeconds, 0, 2)

	// The other tests load the same control plane, so its share differs between the runs. The lab compares whole times.
	withoutControllers := func(pod result.Pod) float64 {
		return *pod.RecoverySeconds - testcluster.SecondsIn(pod, result.PhaseCreating, result.PhaseScheduling)
	}
	want := withoutControllers(emulated) + *reaction.LastDeleteSeconds
	within(t, "recovery without the controllers", new(withoutControllers(real)), want-1, want+1)
}

func TestAShieldThatCannotActSavesNoDrill(t *testing.T) {
	w, n1 := apart(t, failsWhileItStops)
	annotateService(w, "web", "/")
	startShield(w, "--dry-run")
	w.AddNamespace(w.Name + "-other")
	w.Command("shield", "-n", w.Name+"-other", "--state-namespace", w.Name+"-other").Begin().AwaitLog("is the leader")
	killed := startShield(w)
	killed.AwaitLog("is the leader")
	killed.Kill() // It still holds its Lease.

	res := w.Drill(1, "--method", "gke", "--node", n1)
	equal(t, "shielded", only(t, res.Pods).Shielded, false)
	equal(t, "severity", finding(t, res.Findings, "lost-in-shutdown").Severity, result.Error)
}

func TestAShieldDeletesWhatADrainLeavesBeforeTheNoticeEnds(t *testing.T) {
	w := newWorld(t)
	const aksSpot = "kubernetes.azure.com/priority=spot"
	n1 := w.AddNode("n1", aksSpot, "cloud.google.com/gke-spot=false")
	w.AddNode("n2")
	blocked := failsWhileItStops
	blocked.Replicas, blocked.Apart, blocked.Service, blocked.MinAvailable = 2, true, true, 2
	w.Deploy(blocked)
	w.AddNode("n3")
	startShield(w).AwaitLog("is the leader")

	pod := only(t, w.Drill(0, "--method", "aks", "--notice", "4s", "--node", n1).Pods)
	equal(t, "shielded", pod.Shielded, true)
	within(t, "blocked", pod.BlockedSeconds, 1, 3.5)
	within(t, "recovery, with no dead node in it", pod.RecoverySeconds, 1, 30)
}
