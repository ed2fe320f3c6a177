package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/internal/method"
	"github.com/spotchaos/spotchaos/scenarios"
)

type (
	targets  = scenarios.Targets
	take     = scenarios.Take
	duration = scenarios.Duration
)

func selectorSetting() setting {
	return textSetting("selector l", "a label `SELECTOR` for nodes, in place of the built-in spot labels", inScope(func(t *targets) *string { return &t.Selector }))
}

// scopeSection narrows the candidates.
func scopeSection() section {
	return section{"Which nodes", []setting{
		selectorSetting(),
		textSetting("zone", "only nodes in this `ZONE`", inScope(func(t *targets) *string { return &t.Zone })),
		textSetting("pool", "only nodes in this `POOL`", inScope(func(t *targets) *string { return &t.Pool })),
		namesSetting("namespace n", "disrupt only the pods of this `NAMESPACE`", inScope(func(t *targets) *[]string { return &t.Namespaces })),
		textSetting("pod-selector", "disrupt only the pods that match this `SELECTOR`", inScope(func(t *targets) *string { return &t.PodSelector })),
	}}
}

func pickSection() section {
	return section{"Which nodes", []setting{
		namesSetting("node", "take the node of this `NAME`", inTargets(func(t *targets) *[]string { return &t.Nodes })),
		countSetting("count", "take `N` nodes (default: 1)", manyNodes, inTargets(func(t *targets) *int { return &t.Count })),
		countSetting("percent", "take this `PERCENT` of the candidates, rounded up", 100, inTargets(func(t *targets) *int { return &t.Percent })),
		textSetting("pick", "The `ORDER` in which nodes are preferred (default: random; least-tested with --scheduled)",
			inScope(func(t *targets) *scenarios.Pick { return &t.Pick })).oneOf("random", "busiest", "oldest", "least-tested"),
		seedSetting("seed", "repeat the random pick that this `SEED` gave", inScope(func(t *targets) **int64 { return &t.Seed })),
	}}
}

func methodSection() section {
	return section{"How they go", []setting{
		textSetting("method", "The `METHOD` that disrupts the nodes (default: drain)", inTakes(func(t *take) *scenarios.Method { return &t.Method })).
			oneOf(method.Names()...),
		durationSetting("grace-period", "cap each pod's grace at this `DURATION`; -1 for its own (default: 25s; 1s for abrupt)", inTakes(func(t *take) **duration { return &t.GracePeriod })),
		durationSetting("drain-timeout", "give up evictions that are still refused after this `DURATION` (default: 2m)", inTakes(func(t *take) **duration { return &t.DrainTimeout })),
		durationSetting("notice", "the `DURATION` of the cloud's notice (default: 15s for gke, 2m for eks, 30s for aks)", inTakes(func(t *take) **duration { return &t.Notice })),
		durationSetting("critical-notice", "the further `DURATION` that gke gives critical pods (default: 15s)", inTakes(func(t *take) **duration { return &t.CriticalNotice })),
		boolSetting("no-drain", "eks and aks: lose the machine with no drain", inTakes(func(t *take) *bool { return &t.NoDrain })),
		textSetting("exec", "the shell `COMMAND` that interrupts a node, in place of the cloud's preset; implies --method exec", inTakes(func(t *take) *string { return &t.Exec })),
		boolSetting("disable-eviction", "drain by deleting, past every budget", inTakes(func(t *take) *bool { return &t.DisableEviction })),
		onByDefaultSetting("ignore-daemonsets", "leave DaemonSet pods in place; if false, refuse a node that has any", inTakes(func(t *take) **bool { return &t.IgnoreDaemonSets })),
		onByDefaultSetting("delete-emptydir-data", "take pods that have an emptyDir; if false, refuse their node", inTakes(func(t *take) **bool { return &t.DeleteEmptyDirData })),
		boolSetting("force", "allow the loss of a pod with no owner, or of a Job on its last retry", inTakes(func(t *take) *bool { return &t.Force })),
		{boolFlag("wait-for-spot", false, "after the recovery, give the nodes back and time the pods' return from on-demand"), addWaitForSpot},
	}}
}

func addWaitForSpot(c *cli.Context, s *scenario) error {
	if c.Bool("wait-for-spot") {
		s.Steps = append(s.Steps, scenarios.Step{Wait: &scenarios.Wait{For: scenarios.ForRecovery}},
			scenarios.Step{Restore: true}, scenarios.Step{Wait: &scenarios.Wait{For: scenarios.ForSpot}})
	}
	return nil
}

func objectiveSection() section {
	limit := func(of func(*scenarios.Limits) **duration) field[*duration] {
		return one(func(s *scenario) **duration { return of(&s.Objectives.Limits) })
	}
	return section{"What must hold", []setting{
		durationSetting("timeout", "wait this `DURATION` for recovery, from the last disruption (default: 10m)", one(func(s *scenario) **duration { return &s.Timeout })),
		durationSetting("settle", "finish once all has stayed recovered for this `DURATION` (default: 2s)", one(func(s *scenario) **duration { return &s.Settle })),
		durationSetting("max-recovery", "the longest `DURATION` that a pod may take to recover", limit(func(l *scenarios.Limits) **duration { return &l.MaxRecovery })),
		durationSetting("max-pending", "the longest `DURATION` that a replacement may be Pending", limit(func(l *scenarios.Limits) **duration { return &l.MaxPending })),
		durationSetting("max-gap", "the longest `DURATION` that a Service or workload may have nothing ready (default: 0, for Services only)",
			limit(func(l *scenarios.Limits) **duration { return &l.MaxGap })),
		durationSetting("max-dead-endpoint", "the longest `DURATION` that a dead pod may stay in a Service (default: 2s)", limit(func(l *scenarios.Limits) **duration { return &l.MaxDeadEndpoint })),
		{listFlag("probe", "send requests to this `URL`: http://, https://, tcp://HOST:PORT, or service://NAME.NAMESPACE[:PORT][/PATH] through the API server"), addProbes},
		limitSetting("max-probe-errors", "allow each probe `N` failures (default: no worse than its baseline)", one(func(s *scenario) **int { return &s.Objectives.MaxProbeErrors })),
	}}
}

func addProbes(c *cli.Context, s *scenario) error {
	for _, address := range c.StringSlice("probe") {
		if address != "" {
			s.Probes = append(s.Probes, scenarios.Probe{URL: address})
		}
	}
	return nil
}

func safetySection() section {
	return section{"Guards and abort limits", []setting{
		limitSetting("max-nodes", "hold at most `N` nodes that were not named (default: 5)", one(func(s *scenario) **int { return &s.Guards.MaxNodes })),
		limitSetting("max-percent", "and at most this `PERCENT` of the spot nodes (default: 50)", one(func(s *scenario) **int { return &s.Guards.MaxPercent })),
		boolSetting("allow-last-node", "allow taking the last schedulable node", one(func(s *scenario) *bool { return &s.Guards.AllowLastNode })),
		boolSetting("ignore-opt-out", "allow taking nodes that an annotation protects", one(func(s *scenario) *bool { return &s.Guards.IgnoreOptOut })),
		durationSetting("abort-gap", "abort once a gap passes this `DURATION` (default: none; 30s if scheduled)", one(func(s *scenario) **duration { return &s.Abort.Gap })),
		limitSetting("abort-pending", "abort once more than `N` replacements find no node (default: none; 20 if scheduled)", one(func(s *scenario) **int { return &s.Abort.Pending })),
		limitSetting("abort-probe-errors", "abort once a probe has more than `N` failures (default: none; 20 if scheduled)", one(func(s *scenario) **int { return &s.Abort.ProbeErrors })),
		{textFlag("abort-promql", "", "abort once this `QUERY` returns anything"), setAbortQuery},
		{textFlag("prometheus-url", "", "the `URL` of the Prometheus that answers --abort-promql"), func(*cli.Context, *scenario) error { return nil }},
	}}
}

func setAbortQuery(c *cli.Context, s *scenario) error {
	if given(c, "abort-promql") && s.Abort.PromQL == nil {
		s.Abort.PromQL = &scenarios.PromQL{}
	}
	if q := s.Abort.PromQL; q != nil {
		q.Query, q.URL = cmp.Or(c.String("abort-promql"), q.Query), cmp.Or(c.String("prometheus-url"), q.URL)
	}
	return nil
}

func scheduleSection() section {
	return section{"When to run", []setting{
		textSetting("time-zone", "the IANA `ZONE` of the window (default: UTC)", one(func(s *scenario) *string { return &s.Schedule.TimeZone })),
		namesSetting("days", "run only on these `DAYS`, such as Mon-Thu", one(func(s *scenario) *[]string { return &s.Schedule.Days })),
		textSetting("hours", "run only in these `HOURS`, such as 10:00-16:00", one(func(s *scenario) *string { return &s.Schedule.Hours })),
		{listFlag("blackout", "never run on this `DATE`, or FIRST..LAST"), addBlackouts},
		durationSetting("min-node-age", "spare nodes younger than this `DURATION` (default: none; 30m if scheduled)", one(func(s *scenario) **duration { return &s.Schedule.MinNodeAge })),
		durationSetting("pause", "stay quiet for this `DURATION` after a drill or a real preemption (default: none; 1h if scheduled)", one(func(s *scenario) **duration { return &s.Schedule.Pause })),
		{listFlag("allow", "let a scheduled run drill this `WORKLOAD`, as NAMESPACE/KIND/NAME, although harm can be foreseen"), addAllowed},
	}}
}

// addBlackouts keeps those of the scenario: one more date must not open the others.
func addBlackouts(c *cli.Context, s *scenario) error {
	s.Schedule.Blackouts = append(s.Schedule.Blackouts, namesOf(c, "blackout")...)
	return nil
}

func addAllowed(c *cli.Context, s *scenario) error {
	for _, name := range namesOf(c, "allow") {
		subject := scenarios.Subject{Workload: name}
		if strings.Count(name, "/") > 1 {
			subject.Namespace, subject.Workload, _ = strings.Cut(name, "/")
		}
		s.Schedule.Allow = append(s.Schedule.Allow, subject)
	}
	return nil
}

// scenarioOf loads the scenario that the first argument names, or else drain, and applies the sections' flags to it.
func scenarioOf(c *cli.Context, sections ...section) (*scenario, error) {
	s, err := scenarios.Load(cmp.Or(c.Args().First(), string(scenarios.Drain)))
	if err != nil {
		return nil, errkind.BadInput("%w", err)
	}
	changeMethod(c, s)
	clearNodeCount(c, s)
	return s, override(c, s, sections...)
}

// changeMethod applies --method, or the method that --exec implies. No variable changes a method that was typed.
func changeMethod(c *cli.Context, s *scenario) {
	typed := c.NArg() > 0 || wasTyped(c, "method") || wasTyped(c, "exec")
	method := scenarios.Method(c.String("method"))
	if typed && !wasTyped(c, "method") {
		method = ""
	}
	if method == "" && given(c, "exec") && (!typed || wasTyped(c, "exec")) {
		method = scenarios.Exec
	}
	if c.NArg() == 0 {
		s.Name = cmp.Or(string(method), s.Name)
	}
	for _, t := range s.Takes() {
		if method != "" && method != cmp.Or(t.Method, scenarios.Drain) {
			// What tuned the file's method does not apply to another.
			*t = take{
				Method: method, Targets: t.Targets, Force: t.Force,
				IgnoreDaemonSets: t.IgnoreDaemonSets, DeleteEmptyDirData: t.DeleteEmptyDirData,
			}
		}
		if typed && string(cmp.Or(t.Method, scenarios.Drain)) != c.String("method") {
			overrule(c, "the method that you chose", "method")
		}
		if typed && t.Method != scenarios.Exec {
			overrule(c, "the method that you chose", "exec")
		}
	}
}

// nodeCountFlags each say how many nodes the first step disrupts.
var nodeCountFlags = []string{"node", "count", "percent"}

// clearNodeCount makes room for one of nodeCountFlags, if it was typed. Their variables give way to it and to the scenario.
func clearNodeCount(c *cli.Context, s *scenario) {
	typed := slices.IndexFunc(nodeCountFlags, func(name string) bool { return wasTyped(c, name) })
	for _, t := range inTargets(func(t *targets) *targets { return t })(s) {
		switch {
		case typed >= 0:
			overrule(c, "--"+nodeCountFlags[typed], nodeCountFlags...)
			t.Nodes, t.Count, t.Percent, t.Whole = nil, 0, 0, ""
		case len(t.Nodes)+t.Count+t.Percent > 0 || t.Whole != "":
			overrule(c, "the scenario", nodeCountFlags...)
		}
	}
}
