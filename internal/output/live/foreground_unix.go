//go:build unix

package live

import (
	"os"

	"golang.org/x/sys/unix"
)

// inForeground is false under "&" or timeout(1). To read keys there would have
// the kernel stop the whole process, with its nodes still cordoned.
func inForeground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return true // not the controlling terminal, so job control does not apply
	}
	own, err := unix.Getpgid(0)
	return err == nil && foreground == own
}
