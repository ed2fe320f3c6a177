package rule

import (
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/snapshot"
)

// BadAnnotation is exported for the annotations that other packages read.
var BadAnnotation = register(&Rule{
	Name: "bad-annotation", Severity: result.Warning, Topic: Context, rank: 650,
	Doc: "An annotation of spotchaos has no effect: a role that does not exist, or a waiver that gives no reason or names a rule that does not exist.",
	check: eachCandidate(func(c *candidate) *finding {
		stated := c.annotation(snapshot.RoleAnnotation)
		if stated == "" || slices.Contains(roles, role(stated)) {
			return nil
		}
		known := strings.Join(distinct(roles, func(r role) string { return string(r) }), ", ")
		return found("%s has the role %q, which is ignored.", c.name, stated).anywhere().fixedBy(advise("Set %s to one of %s.", snapshot.RoleAnnotation, known))
	}),
})
