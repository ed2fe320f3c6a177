package main

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/spotchaos/spotchaos/internal/analysis/runfolder"
	"github.com/spotchaos/spotchaos/internal/drill/state"
	"github.com/spotchaos/spotchaos/internal/drill/writer"
	"github.com/spotchaos/spotchaos/internal/output/report"
)

func cleanupCommand() *cli.Command {
	return &cli.Command{
		Name:  "cleanup",
		Usage: "undo what a dead run left in the cluster",
		Description: `It works from any computer, from the marks in the cluster. It leaves a live run and other
people's cordons alone, and is harmless twice. With --state-namespace it sees only to runs that lock there.

Examples:
  spotchaos cleanup
  spotchaos cleanup --context prod -o json`,
		Flags: slices.Concat(clusterFlags(), []cli.Flag{outputFlag(answerFormats...), stateFlag()}),
		Action: func(c *cli.Context) error {
			format, err := outputOf(c, answerFormats...)
			if err != nil {
				return err
			}
			conn, err := connect(c)
			if err != nil {
				return err
			}
			claim := state.Owner{Namespace: stateNamespaceOf(c), Run: "cleanup-" + runfolder.NewID(conn.ServerNow()), By: state.Whoami()}
			done, err := writer.CleanUp(c.Context, conn, claim, !given(c, "state-namespace"))
			if format == "json" {
				return errors.Join(err, report.WriteJSON(c.App.Writer, done))
			}
			var lines []string
			for _, undone := range done.Undone {
				lines = append(lines, "Removed "+report.Safe(undone)+".")
			}
			for _, holder := range done.Live {
				lines = append(lines, "Left a live run alone: "+report.Safe(holder)+".")
			}
			if len(lines) == 0 && err == nil {
				lines = append(lines, "Nothing to clean up.")
			}
			return errors.Join(err, report.WriteLines(c.App.Writer, lines))
		},
	}
}
