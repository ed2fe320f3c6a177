package rehearse

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/spotchaos/spotchaos/chaos"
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
	return chaos.Options{Kubeconfig: s.Kubeconfig, Dir: dir, Caveats: s.Caveats}
}
