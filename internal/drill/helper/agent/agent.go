// Package agent is the program that runs inside a helper pod.
package agent

import (
	"context"
	"net"

	"github.com/spotchaos/spotchaos/internal/drill/helper"
	"github.com/spotchaos/spotchaos/internal/drill/load"
	"github.com/spotchaos/spotchaos/internal/errkind"
)

// Run does the work of one kind of helper pod. It listens on the loopback address, which only a port-forward can reach.
func Run(ctx context.Context, kind helper.Kind) error {
	if kind != helper.Load {
		return errkind.BadInput("this command is only for the helper pods that spotchaos creates")
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: load.AgentPort})
	if err != nil {
		return err
	}
	return load.ServeAgent(ctx, listener)
}
