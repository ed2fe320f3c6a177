//go:build unix

package live

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/spotchaos/spotchaos/internal/testutil/reporttest"
)

const patience = 30 * time.Second

// terminal is a pseudo-terminal with an emulator on its far side.
type terminal struct {
	keyboard, tty *os.File

	mu       sync.Mutex
	emulator *vt.Emulator
	received bytes.Buffer
}

func openTerminal(t *testing.T) *terminal {
	t.Setenv("TERM", "xterm-256color")
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = keyboard.Close() })
	if err := pty.Setsize(keyboard, &pty.Winsize{Cols: 80, Rows: 24}); err != nil {
		t.Fatal(err)
	}
	return &terminal{keyboard: keyboard, tty: tty, emulator: vt.NewEmulator(80, 24)}
}

// switchOn starts to show output, and to answer the queries in it.
func (tm *terminal) switchOn() *terminal {
	go func() { _, _ = io.Copy(tm, tm.keyboard) }()
	go func() { _, _ = io.Copy(tm.keyboard, tm.emulator) }()
	return tm
}

func (tm *terminal) Write(p []byte) (int, error) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	tm.received.Write(p)
	return tm.emulator.Write(p)
}

// waitFor returns the screen once it shows all the texts.
func (tm *terminal) waitFor(t *testing.T, texts ...string) string {
	t.Helper()
	deadline := time.Now().Add(patience)
	for {
		tm.mu.Lock()
		screen := tm.emulator.String()
		tm.mu.Unlock()
		shown := true
		for _, text := range texts {
			shown = shown && strings.Contains(screen, text)
		}
		if shown {
			return screen
		}
		if time.Now().After(deadline) {
			t.Fatalf("the screen never showed %q:\n%s", texts, screen)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (tm *terminal) modes(t *testing.T) term.State {
	t.Helper()
	state, err := term.GetState(int(tm.tty.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	return *state
}

func TestLogsStayAndTheViewGoes(t *testing.T) {
	tm := openTerminal(t).switchOn()
	before := tm.modes(t)
	view := Start(Options{In: tm.tty, Out: tm.tty})
	fmt.Fprintln(view.Log(), "first line")
	view.Update(midRun(), "1 pod to recover")
	tm.waitFor(t, "first line", "2 of 3 recovered", "waiting for a node", "FAILING", "Press q")

	fmt.Fprint(view.Log(), "second ")
	fmt.Fprintln(view.Log(), "line")
	view.Update(reporttest.Passing(), "")
	if screen := tm.waitFor(t, "first line\nsecond line\nspotchaos drain",
		"1 of 1 recovered"); strings.Contains(screen, "FAILING") {
		t.Errorf("the last frame shows through:\n%s", screen)
	}

	fmt.Fprintln(view.Log(), "third line")
	view.Close()
	<-view.done
	view.Close()
	fmt.Fprintln(view.Log(), "after the view")
	if screen := strings.TrimSpace(
		tm.waitFor(t, "after the view")); screen != "first line\nsecond line\nthird line\nafter the view" {
		t.Errorf("left on the screen:\n%s", screen)
	}
	if tm.modes(t) != before {
		t.Error("the terminal's modes were not restored")
	}
}

func TestKeys(t *testing.T) {
	tm := openTerminal(t).switchOn()
	calls := make(chan string, 1)
	view := Start(Options{
		In: tm.tty, Out: tm.tty, Abort: func() { calls <- "abort" }, Continue: func() { calls <- "continue" },
	})
	defer view.Close()
	tm.waitFor(t, "Press q")
	// An arrow key starts with Esc, and must not abort.
	for _, key := range [][2]string{
		{"\x1b[Ax\r", "continue"}, {" ", "continue"}, {"q", "abort"}, {"\x1b", "abort"}, {"\x03", "abort"},
	} {
		fmt.Fprint(tm.keyboard, key[0])
		select {
		case got := <-calls:
			if got != key[1] {
				t.Errorf("%q: got %s, want %s", key[0], got, key[1])
			}
		case <-time.After(patience):
			t.Fatalf("%q did nothing", key[0])
		}
	}
	tm.waitFor(t, "Stopping")
}

func TestNoColor(t *testing.T) {
	colour := regexp.MustCompile(`\x1b\[(\d*;)*3[1-3](;\d*)*m`)
	for value, want := range map[string]bool{"": true, "1": false} {
		t.Setenv("NO_COLOR", value)
		tm := openTerminal(t).switchOn()
		view := Start(Options{In: tm.tty, Out: tm.tty})
		view.Update(midRun(), "")
		tm.waitFor(t, "FAILING")
		view.Close()
		tm.mu.Lock()
		if got := colour.Match(tm.received.Bytes()); got != want {
			t.Errorf("NO_COLOR=%q: colour is %v", value, got)
		}
		tm.mu.Unlock()
	}
}

func TestAStuckTerminalHoldsNobodyUp(t *testing.T) {
	tm := openTerminal(t)
	before := tm.modes(t)
	view := Start(Options{In: tm.tty, Out: tm.tty})
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		res := midRun()
		for range 50_000 {
			fmt.Fprintln(view.Log(), strings.Repeat("x", 70))
			view.Update(res, "")
		}
		view.Close()
		fmt.Fprintln(view.Log(), "restoring the nodes")
	}()
	select {
	case <-finished:
	case <-time.After(patience):
		t.Fatal("the caller was held up")
	}
	if tm.modes(t) != before {
		t.Error("the terminal's modes were not restored")
	}
}

// The test runs itself as a shell that owns a terminal, which runs it again as a background job.
func TestABackgroundJobIsNotStoppedForReadingKeys(t *testing.T) {
	const role = "LIVE_TEST_ROLE"
	again := func(as string, tty *os.File, attributes syscall.SysProcAttr) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), role+"="+as), &attributes
		cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
		return cmd
	}
	switch os.Getenv(role) {
	case "job":
		view := Start(Options{In: os.Stdin, Out: os.Stdout})
		view.Close()
		<-view.done
		fmt.Println("the job ended")
	case "shell":
		if err := again("job", os.Stdin, syscall.SysProcAttr{Setpgid: true}).Run(); err != nil {
			t.Fatal(err)
		}
	default:
		tm := openTerminal(t).switchOn()
		shell := again("shell", tm.tty, syscall.SysProcAttr{Setsid: true, Setctty: true})
		if err := shell.Start(); err != nil {
			t.Fatal(err)
		}
		tm.waitFor(t, "the job ended")
		if err := shell.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestALongLogLineLeavesAFullViewWhole(t *testing.T) {
	tm := openTerminal(t).switchOn()
	view := Start(Options{In: tm.tty, Out: tm.tty})
	view.Update(reporttest.Large(), "")
	tm.waitFor(t, "Not shown")
	fmt.Fprintln(view.Log(), strings.Repeat("x", 8*80-10))
	view.Close()
	<-view.done
	fmt.Fprintln(view.Log(), "after the view")
	if screen := tm.waitFor(t, "after the view"); strings.Trim(screen, "x \n") != "after the view" {
		t.Errorf("left on the screen:\n%s", screen)
	}
	tm.mu.Lock()
	defer tm.mu.Unlock()
	for _, line := range tm.emulator.Scrollback().Lines() {
		if strings.Trim(line.String(), "x ") != "" {
			t.Errorf("scrolled away: %q", line.String())
		}
	}
}
