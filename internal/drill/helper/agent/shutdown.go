package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/spotchaos/spotchaos/internal/drill/helper"
)

const kubeletUnit = "kubelet.service"

// connectToBus also checks, if it is needed, that systemd runs the kubelet.
func connectToBus(needsSystemd bool) (*dbus.Conn, error) {
	bus, err := dbus.Connect("unix:path=" + helper.BusSocket)
	if err != nil {
		return nil, fmt.Errorf("its system D-Bus cannot be used: %w", err)
	}
	if !needsSystemd {
		return bus, nil
	}
	if err := callSystemd(bus, "GetUnit", kubeletUnit); err != nil {
		return nil, fmt.Errorf("it has static pods, which only a restart of the kubelet would start again, "+
			"and systemd has no %s: %w", kubeletUnit, err)
	}
	return bus, nil
}

func callSystemd(bus *dbus.Conn, method string, args ...any) error {
	return bus.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1").
		Call("org.freedesktop.systemd1.Manager."+method, 0, args...).Err
}

// shutdown sends the signals that systemd-logind sends when a shutdown begins, and when it is cancelled.
type shutdown struct{ bus *dbus.Conn }

func newShutdown(task helper.Task) (action, error) {
	bus, err := connectToBus(task.NeedsSystemd)
	return shutdown{bus}, err
}

func (s shutdown) act() error {
	const path, signal = "/org/freedesktop/login1", "org.freedesktop.login1.Manager.PrepareForShutdown"
	return errors.Join(s.bus.Emit(path, signal, true), s.bus.Emit(path, signal, false))
}

// linger waits for the kubelet's SIGTERM. So once this pod has ended, the shutdown has begun or never will.
func (shutdown) linger(ctx context.Context) { sleep(ctx, 20*time.Second) }

// kubeletRestart starts the static pods again. A kubelet never does that after a shutdown that was cancelled.
type kubeletRestart struct{ bus *dbus.Conn }

func newKubeletRestart(helper.Task) (action, error) {
	bus, err := connectToBus(true)
	return kubeletRestart{bus}, err
}

func (r kubeletRestart) act() error { return callSystemd(r.bus, "RestartUnit", kubeletUnit, "replace") }

func (kubeletRestart) linger(context.Context) {}
