package render

import (
	"cmp"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/mitchellh/go-wordwrap"

	"github.com/spotchaos/spotchaos/chaos/result"
)

// Style says what the terminal can do.
type Style struct {
	Color bool
	// Width is 0 off a terminal: prose then wraps at 80 columns, and no name is cut short.
	Width int
}

// Tone is what a piece of text means to the reader. Colour only ever repeats
// what the words say.
type Tone string

// The tones. Their values are also the classes of the HTML pages.
const (
	Plain  Tone = ""
	Good   Tone = "good"
	Warn   Tone = "warn"
	Bad    Tone = "bad"
	Strong Tone = "strong"
	Faint  Tone = "faint"
)

var toneStyles = map[Tone]ansi.Style{
	Good:   ansi.Style{}.ForegroundColor(ansi.Green),
	Warn:   ansi.Style{}.ForegroundColor(ansi.Yellow),
	Bad:    ansi.Style{}.ForegroundColor(ansi.Red),
	Strong: ansi.Style{}.Bold(),
	Faint:  ansi.Style{}.Faint(),
}

// Paint colours text that is already safe.
func (s Style) Paint(tone Tone, text string) string {
	if !s.Color || tone == Plain || text == "" {
		return text
	}
	return toneStyles[tone].Styled(text)
}

// Wrap makes text safe and breaks it at spaces. The first line starts with the
// label, in the given tone, and the others are indented to match it.
func (s Style) Wrap(tone Tone, label, text string) []string {
	const narrowest, widestReadable = 20, 120
	label = Safe(label)
	indent := ansi.StringWidth(label)
	width := max(min(cmp.Or(s.Width, 80), widestReadable)-indent, narrowest)
	lines := strings.Split(wordwrap.WrapString(Safe(text), uint(width)), "\n")
	lines[0] = s.Paint(tone, label) + lines[0]
	for i := 1; i < len(lines); i++ {
		lines[i] = strings.Repeat(" ", indent) + lines[i]
	}
	return lines
}

// VerdictTone is the tone in which a verdict is shown.
func VerdictTone(verdict result.Verdict) Tone {
	switch verdict {
	case result.Pass:
		return Good
	case result.Fail:
		return Bad
	}
	return Warn
}

// SeverityTone is the tone of a finding.
func SeverityTone(severity result.Severity) Tone {
	switch severity {
	case result.Error:
		return Bad
	case result.Warning:
		return Warn
	}
	return Faint
}
