package main

import (
	"github.com/urfave/cli/v2"

	"github.com/spotchaos/spotchaos/internal/drill/helper"
	"github.com/spotchaos/spotchaos/internal/drill/helper/agent"
)

// helperCommand is the program of a helper pod.
func helperCommand() *cli.Command {
	return &cli.Command{
		Name: "helper", Hidden: true, ArgsUsage: "KIND",
		Action: func(c *cli.Context) error { return agent.Run(c.Context, helper.Kind(c.Args().First())) },
	}
}
