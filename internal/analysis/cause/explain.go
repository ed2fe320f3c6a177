package cause

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/analysis/workload"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
	"github.com/spotchaos/spotchaos/internal/util/say"
)

// Explain names the causes of what a run measured, the most serious first. It reads the
// result's measurements and misses, and neither its verdict nor its findings.
func Explain(tl *timeline.Timeline, res *result.Result) []result.Finding {
	run := newRunContext(tl, res)
	findings := gather(run, explanations)
	for _, fallback := range fallbacks {
		findings = append(findings, fallback.rule.Own(fallback.explain(run, run.unexplained(findings))...)...)
	}
	for i := range findings {
		setSeverityFromMisses(&findings[i])
	}
	workloads := map[rule.Subject]*workload.App{}
	for _, c := range run.affected {
		workloads[c.Subject] = c.App
	}
	return lists.MapInParallel(merge(rule.ByHarm(findings)), func(f rule.Finding) result.Finding {
		return publish(f, workloads)
	})
}

func (run *runContext) unexplained(findings []rule.Finding) (misses []*result.Miss) {
	explained := sets.New[*result.Miss]()
	for _, f := range findings {
		explained.Insert(f.Misses...).Insert(f.ProbeMisses...)
	}
	for i := range run.res.Misses {
		if !explained.Has(&run.res.Misses[i]) {
			misses = append(misses, &run.res.Misses[i])
		}
	}
	return misses
}

// setSeverityFromMisses lets the misses behind a finding decide its severity.
func setSeverityFromMisses(f *rule.Finding) {
	if len(f.Misses) == 0 {
		return
	}
	f.Severity = result.Warning
	for _, miss := range f.Misses {
		if miss.Waived != "" {
			f.Waived = miss.Waived
		} else if miss.Proven {
			f.Severity, f.Waived = result.Error, ""
			return
		}
	}
}

// runContext is what the explanations read: a run, by workload.
type runContext struct {
	tl  *timeline.Timeline
	res *result.Result
	// began is the last moment before the first node was taken.
	began    time.Duration
	affected []*affectedWorkload
	// before is the whole cluster when the run began. It is expensive, and few rules need it.
	before func() *workload.Index
	// affectedIndex holds only the affected workloads with their Services and pods, each as it was before its disruption.
	affectedIndex   *workload.Index
	unschedulable   func() map[types.UID]*unschedulable
	lostOfKarpenter func() []*snapshot.Node
}

type named struct{ namespace, name string }

func newRunContext(tl *timeline.Timeline, res *result.Result) *runContext {
	run := &runContext{tl: tl, res: res, began: tl.Now}
	run.before = sync.OnceValue(func() *workload.Index {
		return workload.NewIndex(snapshot.NewIndex(tl.ClusterAt(run.began)))
	})
	run.unschedulable, run.lostOfKarpenter = sync.OnceValue(run.findUnschedulable), sync.OnceValue(run.findLostOfKarpenter)
	byName := run.gatherVictims()
	run.indexAffected()

	behind := map[named][]*affectedWorkload{} // by the subjects that a miss can name
	for key, c := range byName {
		behind[key] = []*affectedWorkload{c}
	}
	link := func(namespace, subject string, workloads []string, add func(*affectedWorkload)) {
		for _, workload := range workloads {
			if c := byName[named{namespace, workload}]; c != nil {
				add(c)
				behind[named{namespace, subject}] = append(behind[named{namespace, subject}], c)
			}
		}
	}
	for _, w := range res.Workloads {
		if c := byName[named{w.Namespace, w.Kind + "/" + w.Name}]; c != nil {
			c.measured = w
		}
	}
	for _, s := range res.Services {
		link(s.Namespace, rule.KindService+"/"+s.Name, s.Workloads, func(c *affectedWorkload) {
			c.serviceResults = append(c.serviceResults, s)
		})
	}
	for _, b := range res.Budgets {
		link(b.Namespace, rule.KindPDB+"/"+b.Name, b.Workloads, func(c *affectedWorkload) {
			c.pdbResults = append(c.pdbResults, b)
		})
	}
	for _, pod := range res.Pods {
		if !strings.HasPrefix(pod.Workload, snapshot.KindPod+"/") {
			link(pod.Namespace, snapshot.KindPod+"/"+pod.Name, []string{pod.Workload}, func(*affectedWorkload) {})
		}
	}
	for i, miss := range res.Misses {
		for _, c := range behind[named{miss.Namespace, miss.Subject}] {
			c.misses = append(c.misses, &res.Misses[i])
		}
	}
	return run
}

func (run *runContext) gatherVictims() map[named]*affectedWorkload {
	takenAt, events := map[int]time.Duration{}, map[int]record.RealEvent{}
	for _, take := range slices.Backward(run.tl.Disruptions) {
		takenAt[take.Value.Step], events[take.Value.Step] = take.At, take.Value.RealEvent
		run.began = min(run.began, take.At-1)
	}
	type loss struct {
		node string
		step int
	}
	nodes := map[loss]result.Node{}
	for _, node := range run.res.Nodes {
		nodes[loss{node.Name, node.Step}] = node
	}
	byName := map[named]*affectedWorkload{}
	for i := range run.res.Pods {
		pod := &run.res.Pods[i]
		v := newVictim(run.tl, pod, takenAt[pod.Step])
		if v == nil || pod.Placeholder {
			continue
		}
		if v.lost = nodes[loss{pod.Node, pod.Step}]; v.lost.Method == "" {
			v.lost.Method = run.res.Method
		}
		v.realEvent = events[pod.Step]
		key := named{pod.Namespace, pod.Workload}
		if byName[key] == nil {
			byName[key] = &affectedWorkload{runContext: run}
			run.affected = append(run.affected, byName[key])
		}
		byName[key].victims = append(byName[key].victims, v)
	}
	return byName
}

func (run *runContext) indexAffected() {
	input := *run.tl.Latest
	input.Pods, input.Workloads = snapshot.Set[*snapshot.Pod]{}, snapshot.Set[*snapshot.Workload]{}
	hit := map[named]bool{}
	for _, s := range run.res.Services {
		hit[named{s.Namespace, s.Name}] = true
	}
	input.Services = snapshot.Set[*snapshot.Service]{}
	for uid, service := range run.tl.Latest.Services {
		if hit[named{service.Namespace, service.Name}] {
			input.Services[uid] = service
		}
	}
	for _, c := range run.affected {
		slices.SortStableFunc(c.victims, func(a, b *victim) int { return cmp.Compare(a.at, b.at) })
		first := c.victims[0]
		owner := run.tl.OwnerOf(first.pod).UID
		for _, history := range append(run.tl.ReplicaSetsOf(owner), run.tl.Workloads[owner]) {
			if w := stateAt(history, first.before); w != nil {
				input.Workloads[w.UID] = w
			}
		}
		for _, history := range run.tl.PodsOf(owner) {
			if pod := history.At(first.before); pod != nil {
				input.Pods[pod.UID] = pod
			}
		}
	}
	run.affectedIndex = workload.NewIndex(snapshot.NewIndex(&input))
	for _, c := range run.affected {
		c.App = run.affectedIndex.AppOf(c.victims[0].pod)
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

func eachAffected(question func(*affectedWorkload) *rule.Finding) func(*runContext) []rule.Finding {
	return func(run *runContext) []rule.Finding { return rule.Ask(run.affected, question) }
}

// probeMissesOf keeps the misses of the probes whose requests can have reached a workload. A probe of a Service that
// lost no pod, or of any other address, may reach every workload. The users' own requests count as a probe of their
// Service.
func (c *affectedWorkload) probeMissesOf(misses []*result.Miss) []*result.Miss {
	own := func(s result.Service) string { return s.Namespace + "/" + s.Name }
	return lists.Where(misses, func(miss *result.Miss) bool {
		if miss.Objective == result.ObjectiveTraffic {
			return slices.Contains(c.misses, miss)
		}
		return rule.IsProbeMiss(miss) && slices.ContainsFunc(c.res.Probes, func(p result.Probe) bool {
			isIts := func(s result.Service) bool { return own(s) == p.Service }
			return p.URL == miss.Subject &&
				(slices.ContainsFunc(c.serviceResults, isIts) || !slices.ContainsFunc(c.res.Services, isIts))
		})
	})
}

// blameForProbes is for a finding that causes failed requests. They decide its severity only if it has no miss of
// its own.
func (c *affectedWorkload) blameForProbes(f *rule.Finding) *rule.Finding {
	return c.blameForProbesAmong(f, c.unexplained(nil))
}

func (c *affectedWorkload) blameForProbesAmong(f *rule.Finding, misses []*result.Miss) *rule.Finding {
	f.ProbeMisses = c.probeMissesOf(misses)
	if len(f.Misses) == 0 {
		f.Misses = slices.Clone(f.ProbeMisses)
	}
	return f
}

// events gives those about an object from a moment on, with any of these reasons.
func (run *runContext) events(uid types.UID, from time.Duration, reasons ...string) (events []snapshot.Event) {
	for _, event := range run.tl.Events[uid] {
		if event.At >= from && slices.Contains(reasons, event.Value.Reason) {
			events = append(events, event.Value)
		}
	}
	return events
}

// lastEventWith finds the latest event whose message holds any of the phrases, and gives it as evidence.
func lastEventWith(events []snapshot.Event, phrases ...string) string {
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

// merge folds the findings with one cause into the first of them.
func merge(findings []rule.Finding) (merged []rule.Finding) {
	type key struct {
		rule          *rule.Rule
		cause, waived string
	}
	first, others := map[key]int{}, map[int][]string{}
	for _, f := range findings {
		k := key{f.Rule, f.Cause, f.Waived}
		if i, seen := first[k]; seen && f.Cause != "" {
			merged[i].Pods += f.Pods
			others[i] = append(others[i], f.About.String())
			continue
		}
		first[k] = len(merged)
		merged = append(merged, f)
	}
	for i, names := range others {
		merged[i].Message += " This also affects " + say.Few(names) + "."
	}
	return merged
}
