package main

import (
	"github.com/urfave/cli/v2"

	"github.com/spotchaos/spotchaos/internal/drill/history"
	"github.com/spotchaos/spotchaos/internal/drill/state"
)

func historyCommand() *cli.Command {
	return &cli.Command{
		Name:  "history",
		Usage: "List past drills, and the trend of each workload",
		Description: `Examples:
  spotchaos history
  spotchaos history --context prod -o json`,
		Flags: append(clusterFlags(), outputFlag(answerFormats...), stateFlag()),
		Action: func(c *cli.Context) error {
			format, err := outputOf(c, answerFormats...)
			if err != nil {
				return err
			}
			conn, err := connect(c)
			if err != nil {
				return err
			}
			past, err := history.Read(c.Context, conn, stateNamespaceOf(c))
			if err != nil {
				return err
			}
			// Without RBAC permission for the Lease, a running drill is listed as cut off.
			holder, _ := state.LockHolder(c.Context, conn, stateNamespaceOf(c))
			return writeAnswer(c, format, past.Listing(holder))
		},
	}
}
