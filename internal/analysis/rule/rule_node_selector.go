package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/placement"
)

var blockedBySelector reasonPicker = func(s *unschedulable) *placement.Reason {
	if first := &s.Reasons[0]; first.Kind == placement.Selector && !first.SpotOnly {
		return first
	}
	return nil
}

var _ = register(&Rule{
	Name: "node-selector", Severity: result.Error, Topic: Place, rank: 320,
	Doc:     "No remaining node matches the pod's `nodeSelector` or required node affinity.",
	predict: blockedBySelector.predict(widenSelector),
	explain: blockedBySelector.explain(widenSelector),
})

func widenSelector(f *finding, _ *app, _ *placement.Reason) *finding {
	return f.fixedBy(advise("Keep a second node that matches, or widen nodeSelector or nodeAffinity."))
}
