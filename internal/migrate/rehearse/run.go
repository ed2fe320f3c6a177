package rehearse

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/spotchaos/spotchaos/chaos"
	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/scenarios"
)

// Check refuses a drill or an upgrade that could test nothing, before any sandbox is started. upgrade is nil for a
// drill.
func (p *Plan) Check(s *scenarios.Scenario, upgrade *Upgrade) error {
	if upgrade != nil {
		return p.CheckUpgrade(upgrade)
	}
	return p.CheckTargets(s)
}

// Run adapts a scenario to the sandbox, builds the sandbox, calls use, and stops the sandbox again.
func (p *Plan) Run(ctx context.Context, s *scenarios.Scenario, use func(*Sandbox) error) error {
	p.ConfineToSandbox(s)
	box, err := p.Build(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if err := box.Stop(); err != nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("the sandbox did not stop cleanly")
		}
	}()
	return use(box)
}

// DrillOptions point chaos.Run at the sandbox.
func (s *Sandbox) DrillOptions(dir string) chaos.Options {
	return chaos.Options{Kubeconfig: s.Kubeconfig, Dir: dir, Caveats: s.Caveats, CoverAll: s.plan.all}
}

// AllTimeout is the wait for recovery when every workload is tested. Each pod that finds no node costs this long, and
// the default of a drill would add up to hours.
const AllTimeout = scenarios.Duration(2 * time.Minute)

// All tests every workload with the cloud's own method. It keeps no files.
func All(ctx context.Context, original *manifest.Set, opts Options) (res *result.Result, err error) {
	s, err := scenarios.Load(opts.Cloud.Name)
	if err != nil {
		return nil, err
	}
	s.Timeout, opts.All = new(AllTimeout), true
	plan, err := NewPlan(original, opts)
	if err == nil {
		err = plan.CheckTargets(s)
	}
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "spotchaos-rehearsal")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	err = plan.Run(ctx, s, func(box *Sandbox) (err error) {
		res, err = chaos.Run(ctx, s, box.DrillOptions(filepath.Join(folder, "run")))
		return err
	})
	return res, err
}
