package judge_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/judge"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/scenarios"
)

// script writes a recording of one workload, "web", behind a Service, on nodes n1 and n2. Times are seconds.
type script struct {
	header    record.Header
	kind      string
	initial   []record.Entry
	entries   []record.Entry
	pods      map[string]snapshot.Pod
	endpoints []types.UID
	started   bool
}

var epoch = time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC)

func at(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func limit(seconds float64) *scenarios.Duration { return new(scenarios.Duration(at(seconds))) }

func meta(name string) snapshot.Meta {
	return snapshot.Meta{UID: types.UID(name), Namespace: "shop", Name: name, Labels: map[string]string{"app": "web"}}
}

func node(name string) *snapshot.Node {
	return &snapshot.Node{
		Meta: snapshot.Meta{UID: types.UID(name), Name: name}, Ready: corev1.ConditionTrue, BootID: "first",
	}
}

// newScript has ready pods old-0, old-1... on n1, and kept-0... on n2.
func newScript(kind string, onN1, onN2 int) *script {
	s := &script{kind: kind, pods: map[string]snapshot.Pod{}, header: record.Header{
		Version: record.Version, Method: "drain", StartedAt: epoch, Settle: 2 * time.Second, Timeout: 10 * time.Minute,
	}}
	s.change(0, snapshot.Change{Node: node("n1")})
	s.change(0, snapshot.Change{Node: node("n2")})
	s.scale(0, onN1+onN2)
	s.change(0, snapshot.Change{Service: &snapshot.Service{
		Meta: meta("service"), Selector: map[string]string{"app": "web"},
		Ports: []corev1.ServicePort{{TargetPort: intstr.FromInt32(8080)}},
	}})
	for i := range onN1 + onN2 {
		name, where := fmt.Sprint("old-", i), "n1"
		if i >= onN1 {
			name, where = fmt.Sprint("kept-", i-onN1), "n2"
		}
		s.create(0, name, where)
		s.ready(-3600, name, true)
	}
	s.started = true
	return s
}

func (s *script) add(seconds float64, e record.Entry) {
	if !s.started {
		s.initial = append(s.initial, e)
		return
	}
	e.At = at(seconds)
	s.entries = append(s.entries, e)
}

func (s *script) change(seconds float64, c snapshot.Change) { s.add(seconds, record.Entry{Change: c}) }

func (s *script) scale(seconds float64, replicas int) {
	s.change(seconds, snapshot.Change{
		Workload: &snapshot.Workload{Meta: meta("web"), Kind: s.kind, Replicas: new(int32(replicas))},
	})
}

var oneContainer = snapshot.SpecRef{
	Spec: &snapshot.Spec{ID: "spec", PodSpec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}},
}

// pod records a pod's new state, and its Service's with it.
func (s *script) pod(seconds float64, uid string, gone bool, edit func(*snapshot.Pod)) {
	pod := s.pods[uid]
	edit(&pod)
	s.pods[uid] = pod
	s.change(seconds, snapshot.Change{Pod: &pod, Gone: gone})
	endpoints := slices.DeleteFunc(slices.Clone(s.endpoints), func(u types.UID) bool { return u == pod.UID })
	if pod.Serving() && !gone {
		endpoints = append(endpoints, pod.UID)
	}
	if len(endpoints) != len(s.endpoints) {
		s.endpoints = endpoints
		s.change(seconds, snapshot.Change{Slice: &snapshot.Slice{Meta: meta("slice"), Service: "service", Ready: endpoints}})
	}
}

func (s *script) create(seconds float64, uid, where string) {
	s.pod(seconds, uid, false, func(p *snapshot.Pod) {
		*p = snapshot.Pod{Meta: meta(uid), Spec: oneContainer, Node: where, Phase: corev1.PodPending}
		p.Owner = &snapshot.Ref{Kind: s.kind, Name: "web", UID: "web"}
	})
}

func (s *script) ready(seconds float64, uid string, ready bool) {
	s.pod(seconds, uid, false, func(p *snapshot.Pod) {
		p.Phase, p.Ready, p.ReadySince = corev1.PodRunning, ready, snapshot.StampOf(epoch.Add(at(seconds)))
	})
}

func (s *script) exit(seconds float64, uid string, phase corev1.PodPhase, code int32) {
	s.pod(seconds, uid, false, func(p *snapshot.Pod) {
		p.Phase, p.Containers = phase, []snapshot.Container{{Name: "main", State: snapshot.Terminated, ExitCode: code}}
	})
}

func (s *script) act(seconds float64, verb record.Verb, uid string, state record.ActState) {
	s.add(seconds, record.Entry{Act: &record.Act{Verb: verb, Object: snapshot.Ref{UID: types.UID(uid)}, State: state}})
}

// take announces, at 1 s, that n1 goes.
func (s *script) take(observed bool) {
	take := record.Disruption{Step: 1, Method: "drain", Nodes: []types.UID{"n1"}, Observed: observed}
	for uid, pod := range s.pods {
		if pod.Node == "n1" && !observed {
			take.Victims = append(take.Victims, types.UID(uid))
		}
	}
	s.add(1, record.Entry{Disruption: &take})
}

func (s *script) evict(seconds float64, uid string) {
	s.act(seconds, record.Evict, uid, record.Sent)
	s.act(seconds, record.Evict, uid, record.Done)
	s.pod(seconds, uid, false, func(p *snapshot.Pod) { p.Deleting = true })
	s.pod(seconds+0.005, uid, true, func(*snapshot.Pod) {})
}

func (s *script) replace(created, ready float64, uid string) {
	s.create(created, uid, "n2")
	s.ready(ready, uid, true)
}

func (s *script) end(seconds float64, reason result.Ending) {
	s.add(seconds, record.Entry{End: &record.End{Reason: reason}})
}

// blind hides a watch's changes between two moments, and delivers them at the second: all, or only each object's last.
func (s *script) blind(watch record.Watch, from, to float64, missed record.Missed) {
	hidden := func(e record.Entry) bool {
		return e.At >= at(from) && e.At <= at(to) &&
			((watch == record.Pods && e.Pod != nil) || (watch == record.Slices && e.Slice != nil))
	}
	s.sort()
	var kept []record.Entry
	for i, e := range s.entries {
		if hidden(e) {
			superseded := slices.ContainsFunc(s.entries[i+1:], func(later record.Entry) bool {
				return hidden(later) && later.UID() == e.UID()
			})
			if e.At = at(to); missed == record.Lost && superseded {
				continue
			}
			if missed == record.Late {
				e.At -= time.Duration(len(s.entries)-i) * time.Microsecond
			}
		}
		kept = append(kept, e)
	}
	s.entries = kept
	s.add(from, record.Entry{WatchGapStart: &record.WatchGapStart{Watch: watch}})
	s.add(to, record.Entry{WatchGapEnd: &record.WatchGapEnd{Watch: watch, Missed: missed}})
}

// lag delays all that the two watches show, as a busy API server does.
func (s *script) lag(pods, endpoints float64) {
	for i, e := range s.entries {
		if e.Pod != nil {
			s.entries[i].At += at(pods)
		} else if e.Slice != nil {
			s.entries[i].At += at(endpoints)
		}
	}
}

func (s *script) sort() {
	slices.SortStableFunc(s.entries, func(a, b record.Entry) int { return cmp.Compare(a.At, b.At) })
}

func (s *script) recording() []record.Entry {
	s.sort()
	all := slices.Concat([]record.Entry{{Header: &s.header}}, s.initial, []record.Entry{{Synced: true}}, s.entries)
	for i := range all {
		all[i].Seq = i + 1
	}
	return all
}

func (s *script) judge() *result.Result { return judge.Judge(timeline.Of(s.recording())).Result }

func show(figure *float64) string {
	if figure == nil {
		return "null"
	}
	return fmt.Sprint(*figure)
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
