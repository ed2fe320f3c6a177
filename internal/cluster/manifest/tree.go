package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// tree is a document with its aliases expanded, in which every value knows its line.
type tree struct {
	form form
	line int
	// key is the value's name in its mapping.
	key string
	// text is a string's content, or a literal as JSON.
	text     string
	children []*tree
}

type form uint8

const (
	literalForm form = iota
	stringForm
	mappingForm
	listForm
)

func newString(key, text string) *tree { return &tree{form: stringForm, key: key, text: text} }

// get follows keys through mappings, and returns nil if one is missing. A nil tree has no keys.
func (t *tree) get(keys ...string) *tree {
	for _, key := range keys {
		if t == nil || t.form != mappingForm {
			return nil
		}
		i := slices.IndexFunc(t.children, func(child *tree) bool { return child.key == key })
		if i < 0 {
			return nil
		}
		t = t.children[i]
	}
	return t
}

// str is the string under the keys, or empty.
func (t *tree) str(keys ...string) string {
	if t = t.get(keys...); t == nil || t.form != stringForm {
		return ""
	}
	return t.text
}

func (t *tree) items() []*tree {
	if t == nil || t.form != listForm {
		return nil
	}
	return t.children
}

func (t *tree) isNull() bool { return t == nil || t.form == literalForm && t.text == "null" }

// set adds or replaces a value of a mapping.
func (t *tree) set(value *tree) {
	if t != nil && t.form == mappingForm {
		t.children = append(slices.DeleteFunc(t.children, func(child *tree) bool { return child.key == value.key }), value)
	}
}

func (t *tree) appendJSON(out []byte) []byte {
	switch t.form {
	case literalForm:
		return append(out, t.text...)
	case stringForm:
		return appendQuoted(out, t.text)
	}
	brackets := "[]"
	if t.form == mappingForm {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range t.children {
		if i > 0 {
			out = append(out, ',')
		}
		if t.form == mappingForm {
			out = append(appendQuoted(out, child.key), ':')
		}
		out = child.appendJSON(out)
	}
	return append(out, brackets[1])
}

func appendQuoted(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(out, quoted...)
}

var errTooDeep = fmt.Errorf("the nesting is past the limit of %d levels", maxDepth)

// expander makes a tree of one document.
type expander struct {
	*loader
	file           string
	depth, aliases int
	// amounts counts the enclosing keys whose values are resource quantities.
	amounts int
}

func (e *expander) problem(node *yaml.Node, err error) error {
	return Problem{Source{File: e.file, Line: node.Line}, err.Error()}
}

func (e *expander) expand(node *yaml.Node) (*tree, error) {
	if e.depth++; e.depth > maxDepth {
		return nil, e.problem(node, errTooDeep)
	}
	defer func() { e.depth-- }()
	if err := e.charge(node); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		e.aliases++
		defer func() { e.aliases-- }()
		return e.expand(node.Alias)
	case yaml.MappingNode:
		return e.mapping(node)
	case yaml.SequenceNode:
		list := &tree{form: listForm, line: node.Line, children: make([]*tree, len(node.Content))}
		for i, item := range node.Content {
			var err error
			if list.children[i], err = e.expand(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return e.scalar(node)
}

// charge counts a node that is reached through an alias.
func (e *expander) charge(node *yaml.Node) error {
	const perNode = 16
	if e.aliases == 0 {
		return nil
	}
	if e.aliasBytes += perNode + len(node.Value); e.aliasBytes > maxAliasBytes {
		return e.problem(node, fmt.Errorf("YAML aliases expand past the limit of %d MiB", maxAliasBytes>>20))
	}
	return nil
}

var (
	amountKeys = []string{"requests", "limits", "overhead", "sizeLimit", "divisor", "capacity", "allocatable", "allocatedResources"}
	// Parsing a quantity takes time in proportion to its exponent.
	vastExponent = regexp.MustCompile(`[0-9.][eE][+-]?0*[1-9]\d{2}`)
	// kubectl reads YAML 1.1, where these are booleans unless quoted.
	oldBooleans = map[string]string{"y": "true", "yes": "true", "on": "true", "n": "false", "no": "false", "off": "false"}
)

func (e *expander) scalar(node *yaml.Node) (*tree, error) {
	if e.amounts > 0 && vastExponent.MatchString(node.Value) {
		return nil, e.problem(node, fmt.Errorf("the amount %.40q is out of range", node.Value))
	}
	value := &tree{line: node.Line}
	switch node.ShortTag() {
	case "!!null":
		value.text = "null"
	case "!!bool":
		value.text = strconv.FormatBool(strings.EqualFold(node.Value, "true"))
	case "!!int", "!!float":
		var number float64
		if node.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			value.text = strconv.FormatFloat(number, 'f', -1, 64)
		}
	default:
		if node.Style == 0 && len(node.Value) <= len("yes") {
			value.text = oldBooleans[strings.ToLower(node.Value)]
		}
	}
	if value.text == "" {
		value.form, value.text = stringForm, node.Value
	}
	return value, nil
}

func (e *expander) mapping(node *yaml.Node) (*tree, error) {
	mapping := &tree{form: mappingForm, line: node.Line}
	places := make(map[string]int, len(node.Content)/2)
	var merged []*tree
	for pair := range slices.Chunk(node.Content, 2) {
		value, err := e.entry(pair[0], pair[1])
		if err != nil {
			return nil, err
		}
		place, repeated := places[value.key]
		switch {
		case pair[0].ShortTag() == "!!merge":
			merged = append(append(merged, value), value.items()...)
		case repeated && e.depth == 1 && (value.key == "apiVersion" || value.key == "kind"):
			return nil, e.problem(pair[0], errors.New("a second object begins here; put a line of --- before it"))
		case repeated:
			e.warn(Source{File: e.file, Line: value.line}, "the key %q is also on line %d; this one counts", value.key, mapping.children[place].line)
			mapping.children[place] = value
		default:
			places[value.key] = len(mapping.children)
			mapping.children = append(mapping.children, value)
		}
	}
	for _, source := range merged {
		for _, value := range source.children {
			if _, own := places[value.key]; !own && source.form == mappingForm {
				places[value.key] = len(mapping.children)
				mapping.children = append(mapping.children, value)
			}
		}
	}
	return mapping, nil
}

func (e *expander) entry(key, node *yaml.Node) (*tree, error) {
	line := key.Line
	if key.Kind == yaml.AliasNode {
		key = key.Alias
		e.aliasBytes += len(key.Value)
	}
	if key.Kind != yaml.ScalarNode {
		return nil, e.problem(key, errors.New("a key must be plain text; if this is a template, render it first"))
	}
	if err := e.charge(key); err != nil {
		return nil, err
	}
	if slices.Contains(amountKeys, key.Value) {
		e.amounts++
		defer func() { e.amounts-- }()
	}
	value, err := e.expand(node)
	if err != nil {
		return nil, err
	}
	value.key, value.line = key.Value, line
	return value, nil
}
