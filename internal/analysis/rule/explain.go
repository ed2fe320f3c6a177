package rule

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/lists"
)

// Explain names the causes of what a run measured, gravest first. It reads the
// result's figures and misses, and neither its verdict nor its findings.
func Explain(tl *timeline.Timeline, res *result.Result) []result.Finding {
	in := newInquest(tl, res)
	findings := gather(in, func(r *Rule) func(*inquest) []finding { return r.explain })
	for _, r := range fallbackCauses {
		findings = append(findings, r.own(r.explainRest(in, in.unexplained(findings)))...)
	}
	for i := range findings {
		findings[i].weigh()
	}
	explained := []result.Finding{}
	for _, f := range merge(byHarm(findings)) {
		explained = append(explained, f.public())
	}
	return explained
}

// fallbackCauses is the precedence between causes. Most rules have direct evidence, and are independent of each other.
// These have none, so each may only claim the misses that the other rules, and those before it here, left unexplained.
var fallbackCauses = []*Rule{namedPodDown, noPreStop, unknownCause}

func (in *inquest) unexplained(findings []finding) (misses []*result.Miss) {
	explained := sets.New[*result.Miss]()
	for _, f := range findings {
		explained.Insert(f.misses...).Insert(f.probeMisses...)
	}
	for i := range in.res.Misses {
		if !explained.Has(&in.res.Misses[i]) {
			misses = append(misses, &in.res.Misses[i])
		}
	}
	return misses
}

// weigh lets the misses behind a finding decide its severity.
func (f *finding) weigh() {
	if len(f.misses) == 0 {
		return
	}
	f.severity = result.Warning
	for _, miss := range f.misses {
		if miss.Waived != "" {
			f.waived = miss.Waived
		} else if miss.Proven {
			f.severity, f.waived = result.Error, ""
			return
		}
	}
}

// inquest is a run, by workload.
type inquest struct {
	tl  *timeline.Timeline
	res *result.Result
	// began is the last moment before the first node was taken.
	began      time.Duration
	casualties []*casualty
	// before is the whole cluster as the run began. Few causes need it, and it is dear.
	before func() *atlas
	// scene is the cluster with only the casualties' Services, workloads and pods, each as it was before it was hit.
	scene    *atlas
	stranded func() map[types.UID]*stranding
}

func newInquest(tl *timeline.Timeline, res *result.Result) *inquest {
	in := &inquest{tl: tl, res: res, began: tl.Now}
	in.before = sync.OnceValue(func() *atlas { return newAtlas(snapshot.NewIndex(tl.ClusterAt(in.began))) })
	in.stranded = sync.OnceValue(in.strand)
	byName := in.gatherVictims()
	in.setScene()

	behind := map[named][]*casualty{} // by the subjects that a miss can name
	for key, c := range byName {
		behind[key] = []*casualty{c}
	}
	link := func(namespace, subject string, workloads []string, add func(*casualty)) {
		for _, workload := range workloads {
			if c := byName[named{namespace, workload}]; c != nil {
				add(c)
				behind[named{namespace, subject}] = append(behind[named{namespace, subject}], c)
			}
		}
	}
	for _, w := range res.Workloads {
		if c := byName[named{w.Namespace, w.Kind + "/" + w.Name}]; c != nil {
			c.figures = w
		}
	}
	for _, s := range res.Services {
		link(s.Namespace, kindService+"/"+s.Name, s.Workloads, func(c *casualty) { c.fronts = append(c.fronts, s) })
	}
	for _, b := range res.Budgets {
		link(b.Namespace, kindPDB+"/"+b.Name, b.Workloads, func(c *casualty) { c.guards = append(c.guards, b) })
	}
	for _, pod := range res.Pods {
		if !strings.HasPrefix(pod.Workload, snapshot.KindPod+"/") {
			link(pod.Namespace, snapshot.KindPod+"/"+pod.Name, []string{pod.Workload}, func(*casualty) {})
		}
	}
	for i, miss := range res.Misses {
		for _, c := range behind[named{miss.Namespace, miss.Subject}] {
			c.misses = append(c.misses, &res.Misses[i])
		}
	}
	return in
}

func (in *inquest) gatherVictims() map[named]*casualty {
	takenAt := map[int]time.Duration{}
	for _, take := range slices.Backward(in.tl.Disruptions) {
		takenAt[take.Value.Step] = take.At
		in.began = min(in.began, take.At-1)
	}
	type loss struct {
		node string
		step int
	}
	nodes := map[loss]result.Node{}
	for _, node := range in.res.Nodes {
		nodes[loss{node.Name, node.Step}] = node
	}
	byName := map[named]*casualty{}
	for i := range in.res.Pods {
		pod := &in.res.Pods[i]
		v := newVictim(in.tl, pod, takenAt[pod.Step])
		if v == nil || pod.Placeholder {
			continue
		}
		if v.lost = nodes[loss{pod.Node, pod.Step}]; v.lost.Method == "" {
			v.lost.Method = in.res.Method
		}
		key := named{pod.Namespace, pod.Workload}
		if byName[key] == nil {
			byName[key] = &casualty{inquest: in}
			in.casualties = append(in.casualties, byName[key])
		}
		byName[key].victims = append(byName[key].victims, v)
	}
	return byName
}

func (in *inquest) setScene() {
	scene := *in.tl.Latest
	scene.Pods, scene.Workloads = snapshot.Set[*snapshot.Pod]{}, snapshot.Set[*snapshot.Workload]{}
	hit := map[named]bool{}
	for _, s := range in.res.Services {
		hit[named{s.Namespace, s.Name}] = true
	}
	scene.Services = snapshot.Set[*snapshot.Service]{}
	for uid, service := range in.tl.Latest.Services {
		if hit[named{service.Namespace, service.Name}] {
			scene.Services[uid] = service
		}
	}
	for _, c := range in.casualties {
		slices.SortStableFunc(c.victims, func(a, b *victim) int { return cmp.Compare(a.at, b.at) })
		first := c.victims[0]
		owner := in.tl.OwnerOf(first.pod).UID
		for _, history := range append(in.tl.ReplicaSetsOf(owner), in.tl.Workloads[owner]) {
			if w := stateAt(history, first.before); w != nil {
				scene.Workloads[w.UID] = w
			}
		}
		for _, history := range in.tl.PodsOf(owner) {
			if pod := history.At(first.before); pod != nil {
				scene.Pods[pod.UID] = pod
			}
		}
	}
	in.scene = newAtlas(snapshot.NewIndex(&scene))
	for _, c := range in.casualties {
		c.app = in.scene.appOf(c.victims[0].pod)
	}
}

// stateAt falls back on the first state of an object that did not exist at that moment.
func stateAt[T snapshot.Object](history timeline.History[T], at time.Duration) T {
	var none T
	if object := history.At(at); object != none || len(history) == 0 {
		return object
	}
	return history[0].Object
}

func eachCasualty(question func(*casualty) *finding) func(*inquest) []finding {
	return func(in *inquest) []finding { return ask(in.casualties, question) }
}

// explaining makes f the cause of these misses.
func (f *finding) explaining(misses ...*result.Miss) *finding {
	f.misses = append(f.misses, misses...)
	return f
}

func isProbeMiss(miss *result.Miss) bool { return miss.Objective == result.ObjectiveProbe }

// blameForProbes is for a finding that causes failed requests. A probe does not say which workload failed them, so
// it decides the severity only of a finding that has no miss of its own.
func (in *inquest) blameForProbes(f *finding) *finding {
	f.probeMisses = lists.Where(in.unexplained(nil), isProbeMiss)
	if len(f.misses) == 0 {
		f.misses = slices.Clone(f.probeMisses)
	}
	return f
}

// events gives those about an object from a moment on, with any of these reasons.
func (in *inquest) events(uid types.UID, from time.Duration, reasons ...string) (events []snapshot.Event) {
	for _, event := range in.tl.Events[uid] {
		if event.At >= from && slices.Contains(reasons, event.Value.Reason) {
			events = append(events, event.Value)
		}
	}
	return events
}

// lastSaying finds the latest event whose message holds any of the phrases, and gives it as evidence.
func lastSaying(events []snapshot.Event, phrases ...string) string {
	for _, event := range slices.Backward(events) {
		says := func(phrase string) bool { return strings.Contains(event.Message, phrase) }
		if len(phrases) == 0 || slices.ContainsFunc(phrases, says) {
			return quote(event)
		}
	}
	return ""
}

func quote(event snapshot.Event) string {
	return event.Reason + " on " + event.Object.String() + ": " + event.Message
}
