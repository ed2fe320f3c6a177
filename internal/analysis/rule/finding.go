package rule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/lists"
	"github.com/spotchaos/spotchaos/internal/util/say"
)

// Subject is the object that a finding is about.
type Subject struct {
	Namespace string
	Ref       snapshot.Ref
}

func SubjectOf(kind string, meta *snapshot.Meta) Subject {
	return Subject{meta.Namespace, snapshot.Ref{Kind: kind, Name: meta.Name, UID: meta.UID}}
}

// AsSubject lets a type that embeds a Subject be asked for it.
func (s Subject) AsSubject() Subject { return s }

func (s Subject) String() string { return say.Subject(s.Namespace, s.Ref.String()) }

// Finding is what a rule says about one object.
type Finding struct {
	Rule *Rule
	// About is empty for a finding about the cluster.
	About    Subject
	Severity result.Severity
	Message  string
	Fix      Fix
	Evidence []string
	Pods     int
	// Cause is the same in findings of one rule that are merged into one, although several workloads were affected.
	Cause string

	// Status is for check. An error or a warning that sets none gets Fixable.
	Status Status
	// AlsoOnDemand is for check. It marks what needs fixing on on-demand nodes too.
	AlsoOnDemand bool
	// CutsOnlyRequests is for check. It marks a warning that does not hold a move back, although its rule's others do.
	CutsOnlyRequests bool
	// Harm is for a plan.
	Harm bool
	// Misses and Cost are for a report: the objectives that this cause broke, and the seconds that it took.
	Misses []*result.Miss
	Cost   float64
	// ProbeMisses are explained by this cause too, but do not decide its severity.
	ProbeMisses []*result.Miss
	Waived      string
}

// Found starts a finding with its message.
func Found(format string, args ...any) *Finding {
	return &Finding{Message: fmt.Sprintf(format, args...)}
}

func (f *Finding) At(severity result.Severity) *Finding { f.Severity = severity; return f }
func (f *Finding) FixedBy(fix Fix) *Finding             { f.Fix = fix; return f }
func (f *Finding) On(about Subject) *Finding            { f.About = about; return f }
func (f *Finding) Makes(status Status) *Finding         { f.Status = status; return f }
func (f *Finding) Harmful(harm bool) *Finding           { f.Harm = harm; return f }
func (f *Finding) Sharing(cause string) *Finding        { f.Cause = cause; return f }
func (f *Finding) EvenOnDemand() *Finding               { f.AlsoOnDemand = true; return f }
func (f *Finding) Hitting(pods int) *Finding            { f.Pods = pods; return f }

func (f *Finding) Because(evidence ...string) *Finding {
	for _, line := range evidence {
		if line != "" && !slices.Contains(f.Evidence, line) {
			f.Evidence = append(f.Evidence, line)
		}
	}
	return f
}

// Explaining makes f the cause of these misses.
func (f *Finding) Explaining(misses ...*result.Miss) *Finding {
	f.Misses = append(f.Misses, misses...)
	return f
}

func IsProbeMiss(miss *result.Miss) bool { return miss.Objective == result.ObjectiveProbe }

// NamesProbe reports whether a miss's subject is a probe.
func NamesProbe(miss *result.Miss) bool {
	return IsProbeMiss(miss) || miss.Objective == result.ObjectiveStream
}

// ErrorIf is a warning otherwise.
func ErrorIf(serious bool) result.Severity {
	if serious {
		return result.Error
	}
	return result.Warning
}

// Public is the finding as users see it.
func (f *Finding) Public() result.Finding {
	out := result.Finding{
		Rule: f.Rule.Name, Severity: f.Severity, Namespace: f.About.Namespace, Message: f.Message,
		Fix: f.Fix.Text, FixYAML: f.Fix.Patch.YAML(), Evidence: f.Evidence, Pods: f.Pods, Waived: f.Waived,
	}
	if f.About.Ref.Name != "" {
		out.Workload = f.About.Ref.String()
	}
	for _, miss := range lists.Where(f.Misses, NamesProbe) {
		out.Probes = append(out.Probes, miss.Subject)
	}
	return out
}

// Own marks findings as the rule's, and gives them its severity unless they have one.
func (r *Rule) Own(findings ...Finding) []Finding {
	for i := range findings {
		findings[i].Rule = r
		findings[i].Severity = cmp.Or(findings[i].Severity, r.Severity)
	}
	return findings
}

// Ask puts a question to each workload, and collects the findings.
func Ask[W interface{ AsSubject() Subject }](workloads []W, question func(W) *Finding) (findings []Finding) {
	for _, w := range workloads {
		if f := question(w); f != nil {
			findings = append(findings, *f.On(w.AsSubject()))
		}
	}
	return findings
}

// SeverityOrder is 0 for an error, and grows as the severity falls.
func SeverityOrder(severity result.Severity) int {
	return slices.Index([]result.Severity{result.Error, result.Warning, result.Info}, severity)
}

// Compare orders rules as All does.
func Compare(a, b *Rule) int { return a.rank - b.rank }

// ByHarm orders findings by severity, then by rule, then by the time that they cost.
func ByHarm(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(SeverityOrder(a.Severity)-SeverityOrder(b.Severity), Compare(a.Rule, b.Rule),
			cmp.Compare(b.Cost, a.Cost))
	})
	return findings
}
