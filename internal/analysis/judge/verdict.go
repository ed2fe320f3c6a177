package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/analysis/timeline"
	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/say"
	"github.com/spotchaos/spotchaos/scenarios"
)

func (t *trial) verdict(res *result.Result) (result.Verdict, string) {
	// Misses are in order: proven, then possible, then waived.
	var worst *result.Miss
	if len(res.Misses) > 0 && res.Misses[0].Waived == "" {
		worst = &res.Misses[0]
	}
	switch {
	case res.Ended == result.EndedSkipped:
		return result.Skipped, res.EndedBecause
	case res.Drill != "":
		// A watch cannot know what a drill models, so only the drill's own verdict is right.
		return result.Skipped, fmt.Sprintf("this was the drill %s and no real loss; that run has the verdict", res.Drill)
	case worst != nil && worst.Proven:
		return result.Fail, describe(*worst)
	case t.incomplete() != "":
		return result.Inconclusive, t.incomplete()
	case worst != nil:
		return result.Inconclusive, describe(*worst)
	case !t.tested():
		return result.Inconclusive, "nothing tested: " + t.whyUntested()
	case t.isBlind():
		return result.Inconclusive, "the cluster could not be watched at the end of the run"
	case len(res.Misses) > 0:
		return result.Pass, "every objective held, or its miss was waived"
	}
	return result.Pass, "every objective held"
}

// incomplete says why the run did not do or record all that it was meant to. It is empty if it did.
func (t *trial) incomplete() string {
	switch ended := t.ending(); {
	case t.Damaged:
		return "the recording is damaged: some of its entries are missing"
	case ended == result.EndedCutOff:
		return "the recording stops before the end of the run"
	case ended != result.EndedSettled && ended != result.EndedTimeout:
		return cmp.Or(t.End.Detail, string(ended))
	case t.Command != nil && t.Command.Value.ExitCode != 0:
		return fmt.Sprintf("the command failed with exit code %d, so only a part of its work was tested", t.Command.Value.ExitCode)
	}
	return ""
}

// tested reports whether the run disrupted a Ready pod that the verdict waits for.
func (t *trial) tested() bool {
	return slices.ContainsFunc(t.victims, func(v *victim) bool { return v.disrupted.came() && v.wasServing && v.counts() })
}

func (t *trial) whyUntested() string {
	i := slices.IndexFunc(t.victims, func(v *victim) bool { return v.disrupted.came() && v.wasServing })
	switch {
	case len(t.victims) == 0:
		return "no pod was disrupted"
	case i < 0:
		return "no pod that was ready before was disrupted"
	}
	return fmt.Sprintf("no disrupted pod had to come back (%s: %s)", t.victims[i].before.Key(), t.victims[i].excused)
}

func describe(miss result.Miss) string {
	if miss.Subject == "" {
		return miss.Message
	}
	return say.Subject(miss.Namespace, miss.Subject) + ": " + miss.Message
}

func (t *trial) isBlind() bool {
	return slices.ContainsFunc([]record.Watch{record.Pods, record.Nodes, record.Slices, record.Jobs}, func(watch record.Watch) bool {
		return t.blind[watch].Contains(never - 1)
	})
}

func (t *trial) caveats() []string {
	caveats := slices.Clone(t.Header.Caveats)
	add := func(caveat string) {
		if !slices.Contains(caveats, caveat) {
			caveats = append(caveats, caveat)
		}
	}
	for _, take := range t.Disruptions {
		for _, caveat := range take.Value.Caveats {
			add(caveat)
		}
	}
	for _, l := range t.losses {
		if cloud, known := provider.CloudNamed(provider.Identify(l.node).Cloud); known && t.Header.Method == string(scenarios.Drain) {
			add(fmt.Sprintf("A drain flatters an application; --method %s tests what %s really does.", cloud.Name, cloud.Title))
		}
	}
	for i, p := range t.Header.Probes {
		if p.ViaAPIServer {
			add("A probe through the API server does not test the users' path: it passes by load balancers and kube-proxy.")
		}
		if p.Aborts && slices.ContainsFunc(t.Samples[i], func(s timeline.Timed[record.Sample]) bool { return s.Value.Unsure }) {
			add("The abort query went unanswered at times, and could not have stopped the run then.")
		}
	}
	if unmeasured := t.selectorless(); len(unmeasured) > 0 {
		add("Services with no selector are not measured: " + say.Some(unmeasured, 5) + ".")
	}
	for _, s := range t.services {
		if s.RoutesUnready {
			add(fmt.Sprintf("Service %s has publishNotReadyAddresses, and so sends traffic to a pod until that is gone. Its dead endpoints may last longer than shown.", s.Key()))
		}
	}
	for _, own := range t.Header.Objectives.Workloads {
		if len(t.victims) > 0 && !t.touched(own.Subject) {
			add(fmt.Sprintf("The limits for %s were not used: nothing of that name lost a pod.", say.Subject(own.Namespace, own.Workload)))
		}
	}
	for _, waiver := range t.Header.Waivers {
		if waiver.Expired(t.Header.StartedAt) {
			add(fmt.Sprintf("The waiver for %s expired on %s.", waiver.Workload, waiver.Expires))
		}
	}
	return caveats
}

func (t *trial) touched(subject scenarios.Subject) bool {
	return slices.ContainsFunc(t.workloads, func(w *workload) bool { return subject.Matches(w.namespace, w.String()) }) ||
		slices.ContainsFunc(t.services, func(s *service) bool { return subject.Matches(s.Namespace, "Service/"+s.Name) })
}

// selectorless names the Services, beside the victims, whose endpoints are made by hand.
func (t *trial) selectorless() (names []string) {
	for _, namespace := range t.namespaces() {
		for _, history := range t.ServicesIn(namespace) {
			if s := history.Last(); len(s.Selector) == 0 && s.Key() != "default/kubernetes" {
				names = append(names, s.Key())
			}
		}
	}
	slices.Sort(names)
	return names
}
