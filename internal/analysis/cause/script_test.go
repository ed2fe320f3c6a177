package cause_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/cause"
	"github.com/spotchaos/spotchaos/internal/analysis/judge"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	. "github.com/spotchaos/spotchaos/internal/testutil/ruletest"
	"github.com/spotchaos/spotchaos/internal/util/lists"
)

// script writes a recording in which some nodes are taken at the moment taken. The real judge then measures it.
// test/causes provokes the same causes on a real control plane.
type script struct {
	*timeline.Timeline
	index   *snapshot.Index
	header  record.Header
	take    record.Disruption
	seq     int
	victims []*snapshot.Pod
	// pods holds those that exist now, and endpoints the ready ones of each Service.
	pods      map[types.UID]snapshot.Pod
	endpoints map[types.UID][]types.UID
}

const taken = time.Minute

var twoNodes = Node("n1", Spot, "") + Node("n2", Spot, "")

func prepare(t testing.TB, manifests string, take record.Disruption, nodes ...string) *script {
	s := &script{
		Timeline: timeline.New(), index: Load(t, manifests), take: take,
		pods: map[types.UID]snapshot.Pod{}, endpoints: map[types.UID][]types.UID{},
	}
	for _, name := range nodes {
		s.take.Nodes = append(s.take.Nodes, s.index.Node(name).UID)
		s.victims = append(s.victims, lists.Where(s.index.PodsOn(name), (*snapshot.Pod).Active)...)
	}
	return s
}

// begin records the cluster, the baseline of the probes, and the start of the disruption.
func (s *script) begin() {
	s.header.Version, s.header.Method, s.header.Timeout = record.Version, s.take.Method, 10*time.Minute
	s.header.StartedAt = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	s.add(0, record.Entry{Header: &s.header})
	for change := range s.index.Changes() {
		if change.Pod != nil {
			s.write(0, *change.Pod, false)
		} else {
			s.add(0, record.Entry{Change: change})
		}
	}
	s.add(0, record.Entry{Synced: true})
	for probe := range s.header.Probes {
		for at := time.Second; at < taken; at += time.Second {
			s.add(at, record.Entry{Sample: &record.Sample{Source: record.Source{Probe: probe}}})
		}
	}
	s.take.Step, s.take.Victims = 1, lists.Map(s.victims, func(pod *snapshot.Pod) types.UID { return pod.UID })
	s.add(taken, record.Entry{Disruption: &s.take})
}

// newScript also removes the victims, unless the loss is only observed.
func newScript(t testing.TB, manifests string, header record.Header, take record.Disruption, nodes ...string) *script {
	s := prepare(t, manifests, take, nodes...)
	s.header = header
	if s.begin(); !take.Observed {
		s.act(0, record.Delete, record.Done)
		s.remove(0)
	}
	return s
}

func (s *script) add(at time.Duration, e record.Entry) {
	s.seq++
	e.Seq, e.At = s.seq, at
	s.Add(&e)
}

// write records the state of a pod, and that of its Services.
func (s *script) write(at time.Duration, pod snapshot.Pod, gone bool) {
	if s.pods[pod.UID] = pod; gone {
		delete(s.pods, pod.UID)
	}
	s.add(at, record.Entry{Change: snapshot.Change{Pod: &pod, Gone: gone}})
	for _, service := range s.index.ServicesFor(pod.Namespace, pod.Labels) {
		ready := lists.Where(s.endpoints[service.UID], func(uid types.UID) bool { return uid != pod.UID })
		if pod.Serving() && !gone {
			ready = append(ready, pod.UID)
		}
		s.endpoints[service.UID] = ready
		s.add(at, record.Entry{Change: snapshot.Change{Slice: &snapshot.Slice{
			Meta:    snapshot.Meta{UID: service.UID + "-slice", Namespace: service.Namespace, Name: service.Name},
			Service: service.Name, Ready: ready, Named: service.Headless,
		}}})
	}
}

// The times of the methods below count from the disruption.

func (s *script) edit(after time.Duration, uid types.UID, edit func(*snapshot.Pod)) {
	pod := s.pods[uid]
	edit(&pod)
	s.write(taken+after, pod, false)
}

func (s *script) act(after time.Duration, verb record.Verb, states ...record.ActState) {
	for _, pod := range s.victims {
		for _, state := range states {
			object := snapshot.Ref{Kind: snapshot.KindPod, Name: pod.Name, UID: pod.UID}
			s.add(taken+after, record.Entry{Act: &record.Act{Verb: verb, State: state, Object: object}})
		}
	}
}

func (s *script) remove(after time.Duration) {
	for _, pod := range s.victims {
		s.write(taken+after, s.pods[pod.UID], true)
	}
}

// replace gives each victim's replacement a state from a moment on.
func (s *script) replace(after time.Duration, edit func(*snapshot.Pod)) {
	for _, victim := range s.victims {
		replacement := snapshot.Pod{Meta: victim.Meta, Spec: victim.Spec, Phase: corev1.PodPending}
		replacement.UID += "-new"
		if s.index.OwnerOf(victim).Kind != snapshot.KindStatefulSet {
			replacement.Name += "-new"
		}
		edit(&replacement)
		s.write(taken+after, replacement, false)
	}
}

func readyOn(node string) func(*snapshot.Pod) {
	return func(p *snapshot.Pod) { p.Node, p.Phase, p.Ready = node, corev1.PodRunning, true }
}

func (s *script) end(reason result.Ending) *result.Result {
	s.add(s.Now+time.Minute, record.Entry{End: &record.End{Reason: reason}})
	return judge.Judge(s.Timeline).Result
}

func (s *script) explain(reason result.Ending) []result.Finding {
	return cause.Explain(s.Timeline, s.end(reason))
}

// drill is a script as a value. It takes the node n1, in a drain unless a setup says otherwise.
type drill struct {
	manifests    string
	setup, steps []step
}

type step func(*script)

func on(manifests string, steps ...step) drill { return drill{manifests: manifests, steps: steps} }

func (d drill) with(setup ...step) drill { d.setup = setup; return d }

func (d drill) findings(t *testing.T) []result.Finding {
	s := prepare(t, d.manifests, record.Disruption{Method: "drain"}, "n1")
	for _, setup := range d.setup {
		setup(s)
	}
	s.begin()
	cordoned := *s.index.Node("n1")
	cordoned.Unschedulable = true
	cordoned.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	s.add(taken, record.Entry{Change: snapshot.Change{Node: &cordoned}})
	for _, step := range d.steps {
		step(s)
	}
	for _, victim := range s.victims {
		if !s.pods[victim.UID+"-new"].Ready {
			return s.explain(result.EndedTimeout)
		}
	}
	return s.explain(result.EndedSettled)
}

// The steps take their times in seconds.
func sec(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func entry(after float64, e record.Entry) step { return func(s *script) { s.add(taken+sec(after), e) } }

// eviction records the answer to a request to evict the victims.
func eviction(after float64, answer record.ActState) step {
	return func(s *script) { s.act(sec(after), record.Evict, answer) }
}

func victims(after float64, edit func(*snapshot.Pod)) step {
	return func(s *script) {
		for _, victim := range s.victims {
			s.edit(sec(after), victim.UID, edit)
		}
	}
}

func pod(after float64, name string, edit func(*snapshot.Pod)) step {
	return func(s *script) { s.edit(sec(after), s.index.Pods.Named("default", name).UID, edit) }
}

func deleting(p *snapshot.Pod) { p.Deleting = true }

// evicting leaves the victims terminating.
func evicting(s *script) {
	s.act(0, record.Evict, record.Sent, record.Done)
	victims(0, deleting)(s)
}

// deadline stops the victims as a kubelet's shutdown does: they stay in their Services.
func deadline(s *script) {
	s.act(0, record.Deadline, record.Sent, record.Done)
	victims(0, func(p *snapshot.Pod) {
		p.ActiveDeadline, p.Annotations = 1, map[string]string{snapshot.DeadlineMark: "run"}
	})(s)
}

func gone(after float64) step { return func(s *script) { s.remove(sec(after)) } }

func evicted(s *script) {
	evicting(s)
	s.remove(0)
}

func exit(after float64, code int32) step {
	return victims(after, func(p *snapshot.Pod) {
		p.Phase, p.Ready = corev1.PodFailed, false
		p.Containers = []snapshot.Container{{Name: "main", State: snapshot.Terminated, ExitCode: code}}
	})
}

func replaced(after float64, edit func(*snapshot.Pod)) step {
	return func(s *script) { s.replace(sec(after), edit) }
}

func ready(after float64) step { return replaced(after, readyOn("n2")) }

func pending(s *script) {
	s.replace(0, func(p *snapshot.Pod) { p.Unschedulable = "0/2 nodes are available" })
}

// starting puts the replacement on n2, with a container in this state.
func starting(status snapshot.Container) step {
	status.Name = "main"
	return replaced(0, func(p *snapshot.Pod) {
		p.Node, p.Initialized, p.Containers = "n2", true, []snapshot.Container{status}
		if status.State == snapshot.Running {
			p.Phase = corev1.PodRunning
		}
	})
}

// event is about the first victim's replacement.
func event(after float64, reason, message string) step {
	return func(s *script) {
		object := snapshot.Ref{Kind: snapshot.KindPod, Name: s.victims[0].Name, UID: s.victims[0].UID + "-new"}
		s.add(taken+sec(after), record.Entry{Event: &snapshot.Event{Object: object, Reason: reason, Message: message}})
	}
}

// refused is the event of an owner that could not create the replacement.
func refused(message string) step {
	return func(s *script) {
		s.add(taken, record.Entry{Event: &snapshot.Event{Object: *s.victims[0].Owner, Reason: "FailedCreate", Message: message}})
	}
}

func owner(after float64, edit func(*snapshot.Workload)) step {
	return func(s *script) {
		changed := *s.index.Workloads[s.victims[0].Owner.UID]
		edit(&changed)
		s.add(taken+sec(after), record.Entry{Change: snapshot.Change{Workload: &changed}})
	}
}

func port(after float64, state record.PortState) step {
	return func(s *script) {
		s.add(taken+sec(after), record.Entry{Port: &record.Port{Pod: s.victims[0].UID, Port: 53, State: state}})
	}
}

// requests sends the probe's requests for a second. They fail with this text, if there is one.
func requests(after float64, failure string) step {
	return func(s *script) {
		for i := range 10 {
			sample := record.Sample{Failure: failure}
			if failure != "" {
				sample.Cause = record.BadStatus
			}
			s.add(taken+sec(after+float64(i)/10), record.Entry{Sample: &sample})
		}
	}
}

func streamEnds(state record.StreamState) step {
	return func(s *script) {
		s.add(taken+sec(0.5), record.Entry{Stream: &record.StreamChange{State: state}})
		s.add(taken+sec(0.6), record.Entry{Stream: &record.StreamChange{State: record.StreamOpened}})
	}
}

// These are setups.

func holdingStreams(s *script) {
	s.header.Probes = []record.Probe{{Label: "ws://shop.test", Interval: sec(0.1), Streams: 1, MaxReconnect: sec(5)}}
}

func by(method string) step { return func(s *script) { s.take.Method = method } }

func shutdown(s *script) { s.take.Method, s.take.Shutdown = "gke", true }

func probed(s *script) {
	s.header.Probes = []record.Probe{{Label: "http://shop.test", Interval: sec(0.1)}}
}

func undrained(why provider.Undrained) step {
	return func(s *script) {
		s.take.Method, s.take.Drains = "eks", why != provider.NoHandler
		s.take.Ends = map[types.UID]record.MachineEnd{s.take.Nodes[0]: {}}
		s.take.Undrained = map[types.UID]provider.Undrained{s.victims[0].UID: why}
	}
}
