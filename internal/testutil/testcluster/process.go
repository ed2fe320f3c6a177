package testcluster

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spotchaos/spotchaos/chaos/result"
)

// Process is a run of the built spotchaos, in a folder of its own.
type Process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr transcript
	exited         chan struct{}
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// Command prepares spotchaos with these arguments, and no cluster.
func Command(t testing.TB, args ...string) *Process {
	p := &Process{Cmd: exec.Command(Program("spotchaos"), args...), t: t, exited: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = t.TempDir(), os.Environ(), &p.stdout, &p.stderr
	return p
}

// Command prepares spotchaos for the world: its cluster, its nodes, and a lock and history of its own.
func (w *World) Command(args ...string) *Process {
	p := Command(w.T, args...)
	p.Env = append(p.Env, "KUBECONFIG="+w.Kubeconfig, "SPOTCHAOS_SELECTOR="+w.Selector(),
		"SPOTCHAOS_STATE_NAMESPACE="+w.Name)
	return p
}

// StartDrill starts `run --yes -o json` with these further arguments. The run's folder is RunDir.
func (w *World) StartDrill(args ...string) *Process {
	w.T.Helper()
	return w.Command(slices.Concat([]string{"run", "--yes", "-o", "json", "--out", "run"}, args)...).Begin()
}

// Drill runs a drill, which must end with this exit code, and returns its result.
func (w *World) Drill(code int, args ...string) *result.Result {
	w.T.Helper()
	return w.StartDrill(args...).Expect(code).Result()
}

// RunDir is the folder of a drill.
func (p *Process) RunDir() string { return filepath.Join(p.Dir, "run") }

// With adds variables, as "NAME=value".
func (p *Process) With(env ...string) *Process {
	p.Env = append(p.Env, env...)
	return p
}

// Begin starts the process. It is killed if it outlives the test.
func (p *Process) Begin() *Process {
	p.t.Helper()
	Must(p.t, p.Start())
	go func() {
		_ = p.Wait() // Code reports how it ended
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		_ = p.Process.Kill() // it has usually ended
		<-p.exited
		if p.t.Failed() {
			p.t.Logf("spotchaos %s\nstdout: %s\nstderr: %s", strings.Join(p.Args[1:], " "), p.briefOut(), p.Err())
		}
	})
	return p
}

func (p *Process) briefOut() string {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(p.Out())) != nil {
		return p.Out()
	}
	return string(compact.Bytes()[:min(compact.Len(), 8000)])
}

// Code starts the process if need be, and waits for its exit code.
func (p *Process) Code() int {
	p.t.Helper()
	if p.Process == nil {
		p.Begin()
	}
	select {
	case <-p.exited:
	case <-time.After(2 * patience):
		p.t.Fatal("spotchaos does not end")
	}
	return p.ProcessState.ExitCode()
}

// Expect ends the test unless the process exits with this code, having printed each of texts.
func (p *Process) Expect(code int, texts ...string) *Process {
	p.t.Helper()
	if got := p.Code(); got != code {
		p.t.Fatalf("exit code %d, want %d", got, code)
	}
	for _, text := range texts {
		if !strings.Contains(p.Out()+p.Err(), text) {
			p.t.Errorf("the output lacks %q", text)
		}
	}
	return p
}

// AwaitLog waits until the running process has logged a text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Await(p.t, "the log to say "+text, func() bool {
		select {
		case <-p.exited:
			if !strings.Contains(p.Err(), text) {
				p.t.Fatalf("spotchaos ended without logging %q", text)
			}
		default:
		}
		return strings.Contains(p.Err(), text)
	})
}

// Out is what the process has printed on stdout so far.
func (p *Process) Out() string { return p.stdout.String() }

// Err is what the process has printed on stderr so far.
func (p *Process) Err() string { return p.stderr.String() }

// Result decodes stdout.
func (p *Process) Result() *result.Result {
	p.t.Helper()
	var res result.Result
	Must(p.t, json.Unmarshal([]byte(p.Out()), &res))
	return &res
}

// SecondsIn is the time that a pod's recovery spent in these phases.
func SecondsIn(pod result.Pod, names ...result.PhaseName) (seconds float64) {
	for _, phase := range pod.Phases {
		if slices.Contains(names, phase.Name) {
			seconds += phase.Seconds
		}
	}
	return seconds
}

// Kill ends a process that has begun as a crash would, and returns once it has gone.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have ended already
	<-p.exited
}

// Exited is closed once a process that has begun has gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }
