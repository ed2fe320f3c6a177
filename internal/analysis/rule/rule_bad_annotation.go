package rule

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// BadAnnotation is exported for the annotations that other packages read.
var BadAnnotation = register(&Rule{
	Name: "bad-annotation", Severity: result.Warning, Topic: Context, rank: 650,
	Doc: "An annotation of spotchaos has no effect: a role that does not exist, an opt-out that is misspelt or is a " +
		"label, a waiver that gives no reason or names a rule that does not exist, or a probe that cannot be used. " +
		"A drill continues without such a probe.",
	explain: func(run *runContext) (findings []finding) {
		for _, p := range run.tl.ProbeProblems {
			findings = append(findings,
				*badProbe(p.Service, p.Message).on(subject{p.Namespace, snapshot.Ref{Kind: kindService, Name: p.Service}}))
		}
		return findings
	},
	check: func(c *candidate) *finding {
		attempt := snapshot.AttemptedOptOut(c.annotations, c.labels)
		if c.workload != nil {
			attempt = cmp.Or(snapshot.AttemptedOptOut(c.workload.Annotations, c.workload.Labels), attempt)
		}
		if attempt != "" {
			return found("%s has the %s, which is not a valid opt-out.", c.name, attempt).evenOnDemand().
				fixedBy(advise("Replace it with the annotation %s: \"true\", or remove it.", snapshot.OptOut))
		}
		for _, service := range c.services {
			if _, err := service.ProbePaths(); err != nil {
				return badProbe(service.Name, err.Error()).evenOnDemand()
			}
		}
		stated := c.annotation(snapshot.RoleAnnotation)
		if stated == "" || slices.Contains(roles, role(stated)) {
			return nil
		}
		known := strings.Join(distinct(roles, func(r role) string { return string(r) }), ", ")
		return found("%s has the role %q, which is ignored.", c.name, stated).evenOnDemand().
			fixedBy(advise("Set %s to one of %s.", snapshot.RoleAnnotation, known))
	},
})

func badProbe(service, problem string) *finding {
	return found("The annotation %s of Service %s cannot be used: %s.", snapshot.ProbeAnnotation, service, problem).
		fixedBy(advise("List paths that answer a GET with a status from 200 to 399, such as \"/, 8080/search?q=a\"."))
}
