package yamltree

import (
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// Parse reads the first document of a text. An empty document is null. If a key is repeated, the later value counts.
func Parse(text []byte) (*Tree, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return NewNull(""), err
	}
	return Of(&document)
}

// Of is Parse for a document that has been parsed.
func Of(document *yaml.Node) (*Tree, error) {
	if len(document.Content) == 0 {
		return NewNull(""), nil
	}
	return (&Expander{Repeated: func([]string, *Tree, *Tree) error { return nil }}).Expand(document.Content[0])
}

// Equal ignores the order of a mapping's keys. A missing value equals null.
func Equal(a, b *Tree) bool { return Contains(a, b) && Contains(b, a) }

// Contains reports whether whole has all that part has. Only its mappings may have more.
func Contains(whole, part *Tree) bool {
	switch {
	case whole.IsNull() || part.IsNull():
		return whole.IsNull() == part.IsNull()
	case whole.Form != part.Form || whole.Text != part.Text:
		return false
	case whole.Form == List:
		return slices.EqualFunc(whole.Children, part.Children, Contains)
	}
	return !slices.ContainsFunc(part.Children, func(field *Tree) bool { return !Contains(whole.Get(field.Key), field) })
}

// Without returns a deep copy, without the values that drop chooses.
func (t *Tree) Without(drop func(*Tree) bool) *Tree {
	kept := *t
	kept.Children = nil
	for _, child := range t.Children {
		if !drop(child) {
			kept.Children = append(kept.Children, child.Without(drop))
		}
	}
	return &kept
}

// As returns a deep copy under another key.
func (t *Tree) As(key string) *Tree {
	renamed := t.Without(func(*Tree) bool { return false })
	renamed.Key = key
	return renamed
}

func isLetter(r rune) bool { return (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z') }

func isSpecial(r rune) bool {
	return !isLetter(r) && (r < '0' || r > '9') && r != '_' && r != '.' && r != '/' && r != '-'
}

// NeedsQuotes is true for text that a YAML 1.1 parser, such as kubectl's, could read as something else.
func NeedsQuotes(text string) bool {
	isPlain := text != "" && (isLetter(rune(text[0])) || text[0] == '$') && !strings.ContainsFunc(text[1:], isSpecial)
	return !isPlain || (len(text) <= len("false") && isKeyword(strings.ToLower(text)))
}

func isKeyword(word string) bool {
	return oldBooleans[word] != "" || word == "true" || word == "false" || word == "null"
}
