package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/drain"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/pick"
	"github.com/spotchaos/spotchaos/internal/drill/shell"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/scenarios"
)

const (
	defaultDrainGrace   = 25 * time.Second
	defaultAbruptGrace  = time.Second
	defaultDrainTimeout = 2 * time.Minute
)

// recipe is how a method takes some nodes, and what must be said about it.
type recipe struct {
	// method is nil for exec, which has calls.
	method drain.Method
	calls  map[types.UID]call
	action string
	record record.Disruption
}

// call is the command that interrupts one node.
type call struct {
	argv, env []string
	shown     string
	// preset is set for a cloud's own CLI, whose output holds no secret of the user's.
	preset bool
}

func (c call) run(ctx context.Context, node string) error {
	output, err := shell.Output(ctx, c.argv, c.env)
	if err == nil && provider.ReportsFailure(output) {
		err = &shell.Error{Cause: errors.New("it exited with 0, but reported an error"), Output: output}
	}
	if err != nil {
		return fmt.Errorf("the command for node %s failed: %w", node, err)
	}
	if c.preset && output != "" {
		zerolog.Ctx(ctx).Info().Str("node", node).Str("output", output).Msg(c.argv[0] + " has finished")
	}
	return nil
}

func (r *recipe) caveat(format string, args ...any) {
	r.record.Caveats = append(r.record.Caveats, fmt.Sprintf(format, args...))
}

func recipeFor(choice pick.Choice) (recipe, error) {
	take := choice.Take
	method := cmp.Or(take.Method, scenarios.Drain)
	r := recipe{record: record.Disruption{Method: string(method)}}
	cloud, _ := provider.CloudNamed(string(method))
	switch method {
	case scenarios.Drain:
		r.drain(take)
	case scenarios.Abrupt:
		r.delete(take.GracePeriod.Or(defaultAbruptGrace))
		r.caveat("A machine that really dies goes unnoticed for longer: its pods stay ready endpoints for about %.0fs, and are replaced %.0fs after that.",
			provider.Detection.Seconds(), provider.DefaultToleration.Seconds())
		r.warnOfStatefulSets(choice)
	case scenarios.GKE:
		r.shutDown(take.Notice.Or(cloud.Notice), take.CriticalNotice.Or(cloud.CriticalNotice))
	case scenarios.EKS, scenarios.AKS:
		r.interrupt(choice, cloud)
	case scenarios.Exec:
		return r, r.exec(choice)
	}
	return r, nil
}

func graceText(grace time.Duration) string {
	if grace < 0 {
		return "its own grace"
	}
	return fmt.Sprintf("up to %s of grace", grace)
}

func (r *recipe) drain(take scenarios.Take) {
	grace, timeout := take.GracePeriod.Or(defaultDrainGrace), take.DrainTimeout.Or(defaultDrainTimeout)
	if take.DisableEviction {
		r.delete(grace)
		return
	}
	r.method = drain.Evict{Grace: grace, Timeout: timeout}
	r.action = fmt.Sprintf("cordon, then evict every pod with %s; budgets hold, for up to %s", graceText(grace), timeout)
	r.warnOfGrace(grace)
}

func (r *recipe) delete(grace time.Duration) {
	r.method = drain.Delete{Grace: grace}
	r.action = fmt.Sprintf("cordon, then delete every pod at once with %s, past every budget", graceText(grace))
	r.warnOfGrace(grace)
}

func (r *recipe) warnOfGrace(grace time.Duration) {
	if grace == 0 {
		r.caveat("With a grace of 0 the pod's object goes at once, but its process may live on, even beside a StatefulSet's new pod of the same name.")
	}
}

// warnOfStatefulSets is for a node that dies unnoticed. Only its kubelet could confirm that a pod has stopped:
// https://kubernetes.io/docs/concepts/cluster-administration/node-shutdown/#non-graceful-node-shutdown
func (r *recipe) warnOfStatefulSets(choice pick.Choice) {
	ofStatefulSet := func(pod *snapshot.Pod) bool { return pod.Owner != nil && pod.Owner.Kind == snapshot.KindStatefulSet }
	if slices.ContainsFunc(pick.Victims(choice.Chosen), ofStatefulSet) {
		r.caveat("A StatefulSet's pod on a dead node would wait longer. It is replaced only when the Node is deleted " +
			"or gets the taint node.kubernetes.io/out-of-service, and the drill cannot tell when that would be.")
	}
}

func (r *recipe) shutDown(notice, critical time.Duration) {
	r.method, r.record.Shutdown = drain.Shutdown{Notice: notice, CriticalNotice: critical}, true
	r.action = fmt.Sprintf("cordon, then stop every pod as a kubelet's shutdown does, within %s (critical pods: %s more), past every budget", notice, critical)
	r.caveat("Unlike on GKE, endpoints are withdrawn at once, so probes give a lower bound. Gaps count a pod as ready until it exits.")
	r.caveat("Dead endpoints are measured at the pods' ports, where errors from an open port are not seen.")
	r.caveat("A pod that outlives its notice is reported as killed, though here it keeps its own grace. DaemonSet pods are left running.")
}

// interrupt covers the clouds on which a handler drains during the notice, if there is one.
func (r *recipe) interrupt(choice pick.Choice, cloud provider.Cloud) {
	notice := choice.Take.Notice.Or(cloud.Notice)
	handler := provider.Handler{Presence: provider.Present, Evidence: cloud.Title + " documents one, on a best-effort basis"}
	if choice.Take.Method == scenarios.EKS {
		// Nodes may differ. One that may be drained decides, since the result then says less.
		for _, c := range choice.Chosen {
			if handler = provider.HandlerFor(choice.Cluster.Cluster, c.Node); handler.Presence != provider.Absent {
				break
			}
		}
	}
	switch {
	case choice.Take.NoDrain && choice.Take.Method == scenarios.AKS:
		r.delete(defaultAbruptGrace)
		r.record.Unnoticed = true
		r.caveat("With no drain, the dead node would go unnoticed for about %s, and its pods would then tolerate it. The drill does not wait for that: it is added to the figures marked as modelled.", provider.Detection)
		r.warnOfStatefulSets(choice)
	case choice.RepairedByAKS(choice.Chosen):
		r.delete(defaultAbruptGrace)
		r.caveat("No drain was emulated, because AKS node auto-provisioning made the node. On a preemption notice, " +
			"its node repair deletes the pods with 1s of grace, and PDBs do not hold. " +
			"If your version drains the node instead, --method drain shows that case.")
	case choice.Take.NoDrain, handler.Presence == provider.Absent:
		r.delete(defaultAbruptGrace)
		if !choice.Take.NoDrain {
			r.caveat("No drain was emulated, because %s.", handler.Evidence)
		}
		r.caveat("The real machine would run on through its notice and then shut down. Its pods would get SIGTERM only on AL2023 from Kubernetes 1.34, and otherwise go unnoticed for about %s.", provider.Detection)
	default:
		r.method = drain.Interrupt{Notice: notice}
		r.action = fmt.Sprintf("cordon, then evict every pod; budgets hold for %s, and what is left then is deleted", notice)
		if handler.Presence == provider.Unsure {
			r.caveat("It cannot be told whether anything would drain the node: %s. A drain was emulated; --no-drain shows the other case.", handler.Evidence)
		} else {
			r.caveat("A drain was emulated, because %s. A real one starts a few seconds into the notice, or not at all; --no-drain shows that case.", handler.Evidence)
		}
	}
}

func (r *recipe) exec(choice pick.Choice) error {
	r.record.Observed, r.calls = true, map[types.UID]call{}
	r.action = "really interrupt the machine, which CANNOT BE UNDONE"
	r.caveat("Times count from the first sign in the cluster, not from the command.")
	for _, c := range choice.Chosen {
		machine, unknown := provider.MachineOf(c.ProviderID)
		// The node's name and labels are someone else's text, so they never become part of a shell line.
		next := call{argv: shell.Line(choice.Take.Exec), env: []string{
			"SPOTCHAOS_NODE_NAME=" + c.Name, "SPOTCHAOS_NODE_ZONE=" + cmp.Or(c.Zone(), machine.Zone),
			"SPOTCHAOS_NODE_INSTANCE=" + machine.Instance, "SPOTCHAOS_NODE_PROVIDER_ID=" + c.ProviderID,
		}}
		next.shown = shell.Quote(append(append([]string{"env"}, next.env...), next.argv...))
		if choice.Take.Exec == "" {
			if unknown != nil {
				return errkind.Refused("node %s: %w; give your own command with --exec", c.Name, unknown)
			}
			next = call{argv: machine.Interrupt, shown: shell.Quote(machine.Interrupt), preset: true}
		}
		r.calls[c.UID] = next
		if _, err := exec.LookPath(next.argv[0]); err != nil {
			return errkind.Refused("node %s needs %s, which is not on PATH; install it, or give your own command with --exec", c.Name, next.argv[0])
		}
	}
	return nil
}
