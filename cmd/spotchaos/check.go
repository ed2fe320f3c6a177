package main

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/cluster/observe"
	"github.com/spotchaos/spotchaos/internal/cluster/platform"
	"github.com/spotchaos/spotchaos/internal/migrate/check"
	"github.com/spotchaos/spotchaos/internal/util/errkind"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:     "check",
		Category: beforeTheMove,
		Usage:    "List which workloads are ready for spot, and what to fix first",
		Description: `Examples:
  spotchaos check
  spotchaos check -f k8s/ --provider gke --patches
  spotchaos check -f . --chart-dir charts --fail-on warning
  helm template shop ./chart | spotchaos check -f - --baseline known.json -o sarif`,
		Flags: append(inputFlags(),
			listFlag("namespace n", "Check only this `NAMESPACE`; findings about the whole cluster still show"),
			providerFlag(), nodePoolFlag(), withShieldFlag(),
			textFlag("discount", strconv.Itoa(platform.DefaultDiscount), "The `PERCENT` of the on-demand price that spot saves"),
			waiversFlag(),
			textFlag("baseline", "", "Fail only on errors that are not in this `FILE` from check -o json"),
			withChoices(textFlag("fail-on", "error", "The least `LEVEL` that fails the check"), check.Thresholds...),
			boolFlag("fail-on-worse", false, "Also fail if a workload's status is worse than in --baseline"),
			boolFlag("patches", false, "Print each fix as YAML"),
			outputFlag(new(check.Report).Answer(false)),
		),
		Action: runCheck,
	}
}

func runCheck(c *cli.Context) error {
	options, err := checkOptionsOf(c)
	if err != nil {
		return err
	}
	if given(c, "filename") {
		tuneHeapForManifests()
	}
	sets, err := environmentsOf(c)
	if err != nil && !errors.Is(err, manifest.ErrNoObjects) {
		return err
	}
	options.NoPatches = formatOf(c) == "text" && !c.Bool("patches")
	answer := check.Run(sets, options)
	if err := printAnswer(c, answer.Answer(c.Bool("patches"))); err != nil {
		return err
	}
	switch answer.Verdict {
	case result.Fail:
		return exitFail
	case result.Inconclusive:
		return cmp.Or(err, errkind.Refused("nothing was checked"))
	}
	return nil
}

// environmentsOf reads each environment of the files, or else the live cluster.
func environmentsOf(c *cli.Context) ([]*manifest.Set, error) {
	if paths := c.StringSlice("filename"); len(paths) > 0 {
		defer hideKustomizeNotes()()
		sets, err := manifest.LoadAll(c.Context, paths, manifestOptionsOf(c))
		logWarnings(zerolog.Ctx(c.Context), sets[0].Warnings)
		return sets, err
	}
	in, err := inputOf(c)
	if err == nil {
		observe.ReadShutdownPeriods(c.Context, in.Live, in.Cluster)
	}
	return []*manifest.Set{in.Set}, err
}

func waiversFlag() cli.Flag {
	return textFlag("waivers", "", "A `FILE` of findings to accept, each with a reason")
}

// checkScopeOf reads the flags that check shares with the commands that build on it.
func checkScopeOf(c *cli.Context) (options check.Options, err error) {
	options.Namespaces, options.Now = namesOf(c, "namespace"), time.Now()
	flags, err := platformFlagsOf(c)
	options.WithShield = flags.WithShield
	if options.Cloud, options.Pools = flags.Cloud, flags.Pools; err == nil && given(c, "waivers") {
		options.Waivers, err = check.ReadWaivers(c.String("waivers"))
	}
	return options, err
}

func checkOptionsOf(c *cli.Context) (options check.Options, err error) {
	if options, err = checkScopeOf(c); err != nil {
		return options, err
	}
	options.FailOn, options.FailOnWorse = check.Threshold(c.String("fail-on")), c.Bool("fail-on-worse")
	if !slices.Contains(check.Thresholds, c.String("fail-on")) {
		return options, errkind.BadInput("--fail-on: %q is not one of %s", options.FailOn,
			strings.Join(check.Thresholds, ", "))
	}
	if options.FailOnWorse && !given(c, "baseline") {
		return options, errkind.BadInput("--fail-on-worse needs --baseline, which has the earlier statuses")
	}
	// Below 1, a fraction was probably meant, and would give savings a hundred times too small.
	options.Discount, err = strconv.ParseFloat(strings.TrimSuffix(c.String("discount"), "%"), 64)
	if inRange := options.Discount == 0 || (options.Discount >= 1 && options.Discount <= 100); err != nil || !inRange {
		return options, errkind.BadInput("--discount: %q is not a percentage from 1 to 100, such as 75", c.String("discount"))
	}
	if given(c, "baseline") {
		options.Baseline, err = check.ReadBaseline(c.String("baseline"))
	}
	return options, err
}
