package notify

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/push"
	"github.com/prometheus/common/expfmt"

	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/output/report"
)

// pushMetrics replaces two groups apart, so that a run that was skipped or cut
// short leaves the measurements of the last completed drill status.
func pushMetrics(ctx context.Context, address string, e event) error {
	res := e.Result
	if res == nil {
		return nil
	}
	replace := func(part string, metrics prometheus.Gatherer) error {
		return push.New(address, "spotchaos").Client(discreetClient{}).Format(expfmt.NewFormat(expfmt.TypeTextPlain)).
			Grouping("cluster", render.Safe(e.Cluster)).Grouping("scenario", render.Safe(res.Scenario)).Grouping("part", part).
			Gatherer(metrics).PushContext(ctx)
	}
	if report.Completed(res) {
		if err := replace("figures", report.MeasurementMetrics(res)); err != nil {
			return err
		}
	}
	return replace("run", report.RunMetrics(res))
}
