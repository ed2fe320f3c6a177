// Package shell runs the user's own programs, and ends all that they started when told to.
package shell

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Command prepares a program that is ended, with its children, when ctx is.
func Command(ctx context.Context, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	endWithChildren(cmd)
	cmd.WaitDelay = time.Second // a child that it left behind may hold its output open
	return cmd
}

// Run runs a program with some more variables. Its error ends with the last of the program's output.
func Run(ctx context.Context, argv, env []string) error {
	_, err := Output(ctx, argv, env)
	return err
}

// Output is Run, and also returns the last of the output of a program that succeeds. That may hold secrets.
func Output(ctx context.Context, argv, env []string) (string, error) {
	var output tail
	cmd := Command(ctx, argv)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &output, &output
	err := cmd.Run()
	text := strings.TrimSpace(string(output.text))
	if cmd.ProcessState != nil && cmd.ProcessState.Success() {
		return text, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return "", &Error{err, text}
}

// Error is the failure of a program.
type Error struct {
	Cause error
	// Output may hold secrets: it is shown to the user, and never written to a file.
	Output string
}

func (e *Error) Error() string {
	if e.Output == "" {
		return fmt.Sprintf("%v, with no output", e.Cause)
	}
	return fmt.Sprintf("%v; its output:\n%s", e.Cause, e.Output)
}

func (e *Error) Unwrap() error { return e.Cause }

type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const kept = 4 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(len(t.text)-kept, 0):]
	return len(p), nil
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote spells arguments so that they can be pasted into a POSIX shell.
func Quote(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = arg
		if !plainWord.MatchString(arg) {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
