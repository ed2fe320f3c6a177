//go:build unix

package live

import (
	"os"

	"golang.org/x/sys/unix"
)

// inForeground is false under "&" or timeout(1). Reading keys there would make the kernel stop the process, with
// its nodes still cordoned.
func inForeground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return true // not the controlling terminal, so job control does not apply
	}
	own, err := unix.Getpgid(0)
	return err == nil && foreground == own
}
