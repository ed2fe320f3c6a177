package live

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/spotchaos/spotchaos/internal/output/render"
)

// logLinesKept is how much of the terminal stays free for the latest log lines.
const logLinesKept = 3

type closeMsg struct{}

// screen is the view as a Bubble Tea model.
type screen struct {
	opts    Options
	hasKeys bool
	style   render.Style
	height  int
	frame   frame

	aborting, closed bool
}

func (s screen) Init() tea.Cmd { return nil }

func (s screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case frame:
		s.frame = msg
	case tea.WindowSizeMsg:
		s.style.Width, s.height = msg.Width, msg.Height
	case closeMsg:
		s.closed = true
		return s, tea.Quit
	case tea.KeyPressMsg:
		switch msg.String() {
		case "q", "Q", "shift+q", "esc", "ctrl+c":
			s.aborting = true
			return s, call(s.opts.Abort)
		case "enter", "ctrl+j", "space":
			return s, call(s.opts.Continue)
		}
	}
	return s, nil
}

// call runs a callback apart from the drawing.
func call(callback func()) tea.Cmd {
	return func() tea.Msg {
		if callback != nil {
			callback()
		}
		return nil
	}
}

func (s screen) View() tea.View {
	if s.closed || s.height == 0 {
		return tea.NewView("")
	}
	return tea.NewView(strings.Join(s.frame.lines(s.style, s.height-logLinesKept, s.hint()), "\n"))
}

func (s screen) hint() string {
	switch {
	case s.aborting:
		return "Stopping..."
	case s.hasKeys:
		return "Press q to abort."
	}
	return "Press Ctrl-C to abort."
}
