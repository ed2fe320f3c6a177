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
		"label, or a waiver that gives no reason or names a rule that does not exist.",
	check: eachCandidate(func(c *candidate) *finding {
		attempt := snapshot.AttemptedOptOut(c.annotations, c.labels)
		if c.workload != nil {
			attempt = cmp.Or(snapshot.AttemptedOptOut(c.workload.Annotations, c.workload.Labels), attempt)
		}
		if attempt != "" {
			return found("%s has the %s, which is not a valid opt-out.", c.name, attempt).evenOnDemand().
				fixedBy(advise("Replace it with the annotation %s: \"true\", or remove it.", snapshot.OptOut))
		}
		stated := c.annotation(snapshot.RoleAnnotation)
		if stated == "" || slices.Contains(roles, role(stated)) {
			return nil
		}
		known := strings.Join(distinct(roles, func(r role) string { return string(r) }), ", ")
		return found("%s has the role %q, which is ignored.", c.name, stated).evenOnDemand().
			fixedBy(advise("Set %s to one of %s.", snapshot.RoleAnnotation, known))
	}),
})
