package main

import (
	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/cluster/observe"
	"github.com/spotchaos/spotchaos/internal/output/render"
	"github.com/spotchaos/spotchaos/internal/say"
)

// input is what the commands that only read are asked about: files, or else a live cluster.
type input struct {
	*manifest.Set
	// Live is nil for files. For a live cluster, the Set has only its Cluster.
	Live *kube.Connection
}

func inputFlags() []cli.Flag {
	files := listFlag("filename f",
		"Read `PATH` instead of a cluster: a manifest, a folder, a kustomization, a saved cluster copy, or - for stdin")
	return append([]cli.Flag{files}, clusterFlags()...)
}

// inputOf reads what inputFlags name, and logs the warnings.
func inputOf(c *cli.Context) (input, error) {
	if paths := c.StringSlice("filename"); len(paths) > 0 {
		set, err := manifest.Load(paths, c.App.Reader)
		logWarnings(zerolog.Ctx(c.Context), set.Warnings)
		return input{Set: set}, err
	}
	conn, err := connect(c)
	if err != nil {
		return input{}, err
	}
	cluster, err := observe.ReadAll(c.Context, conn)
	if err != nil {
		return input{}, err
	}
	cluster.AdmitTemplates()
	return input{Set: &manifest.Set{Cluster: cluster}, Live: conn}, nil
}

func logWarnings(log *zerolog.Logger, warnings []manifest.Problem) {
	const shown = 20
	for i, warning := range warnings {
		level := zerolog.WarnLevel
		if i >= shown {
			level = zerolog.DebugLevel
		}
		log.WithLevel(level).Msg(render.Safe(warning.Error()))
	}
	if more := len(warnings) - shown; more > 0 {
		log.Warn().Msgf("--log-level debug shows %s more", say.Count(more, "warning"))
	}
}
