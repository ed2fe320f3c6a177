package main

import (
	"github.com/urfave/cli/v2"

	"github.com/spotchaos/spotchaos/internal/drill/helper/agent"
	"github.com/spotchaos/spotchaos/internal/method"
)

// helperCommand is the program of a helper pod.
func helperCommand() *cli.Command {
	return &cli.Command{
		Name: "helper", Hidden: true, ArgsUsage: "KIND [TASK]",
		Action: func(c *cli.Context) error {
			return agent.Run(c.Context, method.HelperKind(c.Args().First()), c.Args().Get(1))
		},
	}
}
