package yamledit

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/internal/yaml/yamltree"
)

// File is a text with any number of documents. Its methods take the line numbers of the text that it began with.
type File struct {
	documents []document
	lineEnd   string
	mark      string
}

// document is also an item of a List, or the text around the items, so that an edit does not parse the whole List.
type document struct {
	firstLine int
	// text begins with the document's "---", if it has one. added holds the new documents that follow it.
	text, added string
	// partsAfter counts the parts of its List that follow.
	partsAfter int
	// tree is the parsed text, once that was asked for.
	tree *yamltree.Tree
}

const byteOrderMark = "\ufeff"

var separator = regexp.MustCompile(`^---(?:\s|$)`)

// NewFile splits a text in UTF-8.
func NewFile(text string) *File {
	f := &File{lineEnd: "\n"}
	if strings.Contains(text, "\r\n") {
		f.lineEnd = "\r\n"
	}
	if rest, marked := strings.CutPrefix(text, byteOrderMark); marked {
		text, f.mark = rest, byteOrderMark
	}
	number, start, offset, firstLine := 0, 0, 0, 1
	for line := range strings.Lines(text) {
		if number++; offset > 0 && separator.MatchString(line) {
			f.documents = append(f.documents, splitList(document{firstLine: firstLine, text: text[start:offset]})...)
			start, firstLine = offset, number
		}
		offset += len(line)
	}
	f.documents = append(f.documents, splitList(document{firstLine: firstLine, text: text[start:]})...)
	return f
}

func (f *File) String() string {
	var text strings.Builder
	text.WriteString(f.mark)
	for _, d := range f.documents {
		text.WriteString(d.text)
		if d.added != "" && !strings.HasSuffix(d.text, "\n") {
			text.WriteString(f.lineEnd)
		}
		text.WriteString(d.added)
	}
	return text.String()
}

// Clone returns a copy that can be changed by itself.
func (f *File) Clone() *File { return &File{slices.Clone(f.documents), f.lineEnd, f.mark} }

// Documents lists the first line of each document.
func (f *File) Documents() (lines []int) {
	for _, d := range f.documents {
		lines = append(lines, d.firstLine)
	}
	return lines
}

// FirstDocument is a line of the first document that has a value, and not only comments.
func (f *File) FirstDocument() int {
	for _, d := range f.documents {
		if tree, err := f.Document(d.firstLine); err != nil || !tree.IsNull() {
			return d.firstLine
		}
	}
	return f.documents[len(f.documents)-1].firstLine
}

func (f *File) indexAt(line int) int {
	after, _ := slices.BinarySearchFunc(f.documents, line+1, func(d document, line int) int { return d.firstLine - line })
	return max(after-1, 0)
}

func (f *File) at(line int) *document { return &f.documents[f.indexAt(line)] }

// endAt is the last part of the document that holds a line.
func (f *File) endAt(line int) *document { return &f.documents[f.indexAt(line)+f.at(line).partsAfter] }

// Document parses the document that holds a line. For an item of a List, that may be a list of only this item.
// The caller must not change the result.
func (f *File) Document(line int) (*yamltree.Tree, error) {
	d := f.at(line)
	if d.tree == nil {
		tree, err := yamltree.Parse([]byte(d.text))
		if err != nil {
			return nil, errUnsafe
		}
		d.tree = tree
	}
	return d.tree, nil
}

// Save returns a function that takes back the later changes at a line.
func (f *File) Save(line int) (restore func()) {
	d, end := f.at(line), f.endAt(line)
	saved, savedEnd := *d, *end
	return func() { *d, *end = saved, savedEnd }
}

// Edit changes the document that holds a line. After an error, the document is as it was.
func (f *File) Edit(line int, edit Edit) error {
	d := f.at(line)
	changed, err := editText(d.text, f.lineEnd, edit)
	if err == nil {
		d.text, d.tree = changed, nil
	}
	return err
}

// AddAfter puts a new document after the one that holds a line, in the same style.
func (f *File) AddAfter(line int, value *yamltree.Tree) error {
	s, err := newSource(f.at(line).text, f.lineEnd)
	if err != nil {
		return err
	}
	end := f.endAt(line)
	if !strings.HasSuffix(end.text, "\n") {
		// The line break before the new document would become a part of a block value.
		before, _ := yamltree.Parse([]byte(end.text))
		if ended, err := yamltree.Parse([]byte(end.text + f.lineEnd)); err != nil || !yamltree.Equal(ended, before) {
			return errors.New("it ends inside a block value; add a line break at its end")
		}
	}
	end.added += "---" + f.lineEnd + s.join(s.block(value))
	return nil
}

// Format prints a value as kubectl does.
func Format(value *yamltree.Tree) string {
	const usualBytes = 1024
	return string(append(style{indent: 2}.appendBlock(make([]byte, 0, usualBytes), 0, value), '\n'))
}

var errUnsafe = errors.New("its YAML is written in a way that cannot be changed safely")

// hasOtherLineEnds finds what the parser counts as a line end too, so that its positions would not match our lines.
func hasOtherLineEnds(text string) bool {
	return strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\u0085\u2028\u2029")
}

func editText(text, lineEnd string, edit Edit) (string, error) {
	if hasOtherLineEnds(text) {
		return "", errUnsafe
	}
	s, err := newSource(text, lineEnd)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(edit.Path, func(step Step) bool { return step.Embedded }); i >= 0 {
		inner := edit
		inner.Path = edit.Path[i+1:]
		old := edit.Path[:i].In(s.tree)
		if old == nil {
			return "", errNoItem
		}
		changed, err := editText(old.Text, "\n", inner)
		if err != nil {
			return "", err
		}
		edit = Edit{Path: edit.Path[:i], Value: yamltree.NewString("", changed)}
	}
	if changed, ok := replaceInSteps(s, edit); ok {
		return changed, nil
	}
	return s.applyChecked(edit)
}

// applyChecked reads its own result, and accepts it only if that differs from the old document by exactly the edit.
func (s *source) applyChecked(edit Edit) (string, error) {
	edit, err := edit.shortened(s.tree)
	if err != nil {
		return "", err
	}
	changed, err := s.apply(edit)
	if err != nil {
		return "", err
	}
	if makesLongLine(s.text, changed) {
		if text, ok := s.unfold(edit.Path); ok {
			if unfolded, err := newSource(text, s.lineEnd); err == nil && yamltree.Equal(unfolded.tree, s.tree) {
				return unfolded.applyChecked(edit)
			}
		}
	}
	want, _ := edit.Apply(s.tree) // It has been shortened already.
	if got, err := yamltree.Parse([]byte(changed)); err != nil || !yamltree.Equal(got, want) {
		return "", errUnsafe
	}
	return changed, nil
}
