//go:build unix

package shell

import (
	"os/exec"
	"syscall"
)

// Line is the arguments that run a line of the system's shell.
func Line(line string) []string { return []string{"/bin/sh", "-c", line} }

func endWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
