package shell

import "os/exec"

// Line is the arguments that run a line of the system's shell.
func Line(line string) []string { return []string{"powershell", "-NoProfile", "-Command", line} }

// Windows has no process groups to signal, so only the program itself is ended.
func endWithChildren(*exec.Cmd) {}
