package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spotchaos/spotchaos/internal/drill/helper"
)

type countedAction struct{ acts *atomic.Int32 }

func (a countedAction) act() error           { a.acts.Add(1); return nil }
func (countedAction) linger(context.Context) {}

func TestANodeHelperActsOnceAndOnlyOnItsRunsCommand(t *testing.T) {
	const ask, act = `{"token":"right"}`, `{"token":"right","act":true}`
	for name, c := range map[string]struct {
		connections [][]string
		problem     error
		acts        int32
	}{
		"asked, and then commanded twice":    {connections: [][]string{{ask, act, act}}, acts: 1},
		"the run dies before its command":    {connections: [][]string{{ask}}},
		"a command in place of the question": {connections: [][]string{{act}}},
		"strangers come first": {
			connections: [][]string{{"GET / HTTP/1.1"}, {`{"token":"wrong"}`, act}, {ask}},
		},
		"it cannot act": {connections: [][]string{{ask, act}}, problem: errors.New("no bus")},
	} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if err != nil {
				t.Fatal(err)
			}
			for _, lines := range c.connections {
				conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
				if err != nil {
					t.Fatal(err)
				}
				defer conn.Close()
				fmt.Fprintln(conn, strings.Join(lines, "\n"))
				_ = conn.CloseWrite()
			}
			var acts atomic.Int32
			err = serve(t.Context(), listener, helper.Task{TokenSHA256: helper.Hash("right")}, func() (action, error) {
				return countedAction{&acts}, c.problem
			})
			want := c.problem
			if want == nil && c.acts == 0 {
				want = errNoCommand
			}
			if !errors.Is(err, want) || acts.Load() != c.acts {
				t.Errorf("it acted %d times, and ended with %v", acts.Load(), err)
			}
			if conn, err := net.Dial("tcp", listener.Addr().String()); err == nil {
				_ = conn.Close()
				t.Error("it still listens")
			}
		})
	}
}
