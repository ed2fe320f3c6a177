package judge

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// loss is one node, from when it is taken until it is back.
type loss struct {
	record.Disruption
	span
	history timeline.History[*snapshot.Node]
	node    *snapshot.Node
	// restored is set if it is back only because we lifted our cordon.
	restored bool

	// Seen from outside: stops is when the machine began to stop its pods. If it
	// went silent, dead is its last heartbeat, and detected is when the cluster noticed.
	stops, dead moment
	detected    time.Duration
	// clockAgrees remembers the answer of nodeClockAgrees.
	clockAgrees *bool
}

// heartbeatInterval is how long a node may have lived on after its last heartbeat.
const heartbeatInterval = 10 * time.Second

func (t *trial) findLosses() {
	for _, take := range t.Disruptions {
		for _, uid := range take.Value.Nodes {
			history := t.Nodes[uid]
			if history == nil {
				continue // only in a damaged recording
			}
			l := &loss{
				Disruption: take.Value, span: span{From: take.At, To: never}, history: history, node: history.Last(),
				stops: notYet, dead: notYet, detected: never,
			}
			if node := history.At(take.At - 1); node != nil {
				l.node = node
			}
			if l.Observed {
				t.observeLoss(l)
			} else {
				l.To = t.firstAct(uid, l.From, record.Done, record.Uncordon)
				l.restored = l.To < never
			}
			if next := t.successor(l); next != nil && next.Created() < l.To {
				l.To, l.restored = next.Created(), false
			}
			t.losses = append(t.losses, l)
		}
	}
}

// successor is the next node to bear a lost one's name.
func (t *trial) successor(l *loss) timeline.History[*snapshot.Node] {
	for _, node := range t.NodesNamed(l.node.Name) {
		if node.Last().UID != l.node.UID && node.Created() >= l.From {
			return node
		}
	}
	return nil
}

// observeLoss dates a loss that someone else caused. It ends when the node is in service again, and whatever
// happens to the node after that is another loss.
func (t *trial) observeLoss(l *loss) {
	first := func(holds func(*snapshot.Node) bool) time.Duration {
		if at := l.history.FirstFrom(l.From, holds); at <= l.To {
			return at
		}
		return never
	}
	isShuttingDown := func(n *snapshot.Node) bool { return n.ShuttingDown }
	isUnknown := func(n *snapshot.Node) bool { return n.Ready == corev1.ConditionUnknown }
	isRebooted := func(n *snapshot.Node) bool { return n.BootID != l.node.BootID }

	left := min(first(isShuttingDown), first(isUnknown), first(isRebooted), first(provider.BeingEmptied))
	if provider.BeingEmptied(l.node) {
		left = l.From // a drain is noticed by its first eviction, which follows the cordon
	}
	if back := l.history.FirstFrom(left, provider.InService); back < l.history.Deleted() {
		l.To = back
	}

	shutdown := t.seen(record.Nodes, first(isShuttingDown), time.Time{})
	silent, deleted := min(first(isUnknown), first(isRebooted)), l.history.Deleted()
	if deleted > l.To {
		deleted = never
	}
	l.detected = min(silent, deleted)

	beats := t.Heartbeats[l.node.UID]
	inLoss := func(beat timeline.Timed[time.Duration]) bool { return l.From <= beat.At && beat.At <= l.To }
	if i := slices.IndexFunc(beats, inLoss); i >= 0 {
		beat := beats[i].Value
		l.dead = moment{beat, beat, min(beat+heartbeatInterval, l.detected)}
	} else if silent < never {
		l.dead = moment{silent - provider.Detection, silent - provider.Detection - heartbeatInterval, silent}
	}
	if shutdown.came() && shutdown.at <= l.detected {
		l.stops, l.dead = shutdown, l.dead.after(shutdown)
	} else {
		l.stops = earlier(l.dead, t.seen(record.Nodes, deleted, time.Time{}))
	}
	l.From = min(l.From, l.stops.earliest)
}

// onTakenNode reports whether a pod that is ready on a node at some moment is
// no recovery from a disruption at another. A real preemption gives no node
// back, so one that we uncordoned in between does not count either.
func (t *trial) onTakenNode(node string, ready, disrupted time.Duration) bool {
	return slices.ContainsFunc(t.losses, func(l *loss) bool {
		return l.node.Name == node && (l.Contains(ready) || l.restored && l.From <= ready && disrupted < l.To)
	})
}

func (t *trial) nodeResult(l *loss) result.Node {
	id := provider.Identify(l.node)
	node := result.Node{
		Name: l.node.Name, UID: string(l.node.UID), Method: l.Method, Step: l.Step,
		Platform: id.Platform, Pool: id.Pool, Zone: l.node.Zone(), Fate: t.fate(l), TakenAtSeconds: seconds(l.From),
	}
	if l.To < never {
		node.BackAtSeconds = new(seconds(l.To))
	}
	if l.Observed {
		cause, evidence := t.cause(l)
		node.Cause, node.Evidence = string(cause), evidence
	}
	return node
}

func (t *trial) fate(l *loss) string {
	moot := slices.IndexFunc(t.Acts[l.node.UID], func(act timeline.Timed[record.Act]) bool { return act.Value.State == record.AlreadyGone })
	switch {
	case l.restored:
		return "restored"
	case t.successor(l) != nil, moot >= 0 && t.Acts[l.node.UID][moot].Value.Detail == record.Replaced:
		return "replaced"
	case l.history.Deleted() < never, moot >= 0:
		return "removed"
	case !l.Observed:
		return "held"
	case l.To < never:
		return "returned"
	}
	return "down"
}
