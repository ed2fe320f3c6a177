package yamledit

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	yaml "go.yaml.in/yaml/v3"

	"github.com/spotchaos/spotchaos/internal/util/lists"
	"github.com/spotchaos/spotchaos/internal/yaml/yamltree"
)

// style is how a document is laid out. New values are printed in the same way.
type style struct {
	lineEnd string
	// indent is that of a mapping under its key, and dashIndent that of a list.
	indent, dashIndent int
}

// styleOf goes by the first nested mapping and the first list.
func styleOf(root *yaml.Node, lineEnd string) style {
	s, seenList := style{lineEnd: lineEnd}, false
	for queue := []*yaml.Node{root}; len(queue) > 0 && (s.indent == 0 || !seenList); queue = queue[1:] {
		node := queue[0]
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			switch key, value := node.Content[i], node.Content[i+1]; {
			case isFlow(value) || value.Anchor != "":
			case value.Kind == yaml.MappingNode:
				s.indent = cmp.Or(s.indent, value.Column-key.Column)
			case value.Kind == yaml.SequenceNode && !seenList:
				s.dashIndent, seenList = max(value.Column-key.Column, 0), true
			}
		}
		queue = append(queue, node.Content...)
	}
	s.indent = max(s.indent, 2)
	return s
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func (s style) join(lines []string) string { return strings.Join(lines, s.lineEnd) + s.lineEnd }

func indented(by int, lines []string) []string {
	return lists.Map(lines, func(line string) string {
		if line == "" {
			return ""
		}
		return strings.Repeat(" ", by) + line
	})
}

// block prints a value with no indentation.
func (s style) block(value *yamltree.Tree) []string { return linesOf(s.appendBlock(nil, 0, value)) }

func (s style) item(value *yamltree.Tree) []string {
	return linesOf(s.appendBlock([]byte("- "), 2, value))
}

func (s style) entry(key string, value *yamltree.Tree) []string {
	return linesOf(s.appendValue([]byte(quoted(key)+":"), 0, value))
}

// afterColon prints the rest of a key's line, and the lines below it.
func (s style) afterColon(value *yamltree.Tree) (head string, rest []string) {
	lines := linesOf(s.appendValue(nil, 0, value))
	return lines[0], lines[1:]
}

func linesOf(text []byte) []string { return strings.Split(string(text), "\n") }

func startLine(text []byte, column int) []byte {
	return append(append(text, '\n'), strings.Repeat(" ", column)...)
}

// appendBlock prints a value at a column, which the text has reached. It does not end its last line.
func (s style) appendBlock(text []byte, column int, value *yamltree.Tree) []byte {
	if len(value.Children) == 0 {
		return append(text, flow(value)...)
	}
	for i, child := range value.Children {
		if i > 0 {
			text = startLine(text, column)
		}
		if value.Form == yamltree.List {
			text = s.appendBlock(append(text, "- "...), column+2, child)
		} else {
			text = s.appendValue(append(append(text, quoted(child.Key)...), ':'), column, child)
		}
	}
	return text
}

// appendValue prints the value of a key that stands at a column. The text ends with the key's colon.
func (s style) appendValue(text []byte, column int, value *yamltree.Tree) []byte {
	below := column + s.indent
	switch content, endsLine := strings.CutSuffix(value.Text, "\n"); {
	case fitsLiteralBlock(value.Text):
		header := " |-\n"
		if endsLine {
			header = " |\n"
		}
		return append(text, header+strings.Join(indented(below, strings.Split(content, "\n")), "\n")...)
	case len(value.Children) == 0:
		return append(append(text, ' '), flow(value)...)
	case value.Form == yamltree.List:
		below = column + s.dashIndent
	}
	return s.appendBlock(startLine(text, below), below, value)
}

// fitsLiteralBlock reports whether a text has several lines, and would be read back unchanged from below a "|".
func fitsLiteralBlock(text string) bool {
	return strings.Contains(text, "\n") && text[0] > ' ' && !strings.HasSuffix(text, "\n\n") &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) })
}

func flow(value *yamltree.Tree) string {
	switch value.Form {
	case yamltree.String:
		return quoted(value.Text)
	case yamltree.List:
		return "[" + strings.Join(lists.Map(value.Children, flow), ", ") + "]"
	case yamltree.Mapping:
		return "{" + strings.Join(lists.Map(value.Children, flowEntry), ", ") + "}"
	}
	return value.Text
}

func flowEntry(value *yamltree.Tree) string { return quoted(value.Key) + ": " + flow(value) }

func quoted(text string) string {
	if yamltree.NeedsQuotes(text) {
		return strconv.Quote(text)
	}
	return text
}
