package yamltree

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

const (
	// MaxDepth is the deepest nesting that is accepted.
	MaxDepth = 200
	// MaxAliasBytes is how much aliases may add to all documents of one Expander.
	MaxAliasBytes = 16 << 20
)

// ErrTooDeep is also the result of an alias that contains itself.
var ErrTooDeep = fmt.Errorf("the nesting is past the limit of %d levels", MaxDepth)

// Error is a problem at one line of a document.
type Error struct {
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Expander builds trees. Its hooks get the path of the value: its keys, and "[0]" for an item of a list.
type Expander struct {
	// Repeated is called when a mapping has a key twice. Unless it returns an error, the later value counts.
	Repeated func(path []string, first, again *Tree) error
	// CheckScalar may be nil.
	CheckScalar func(path []string, text string) error

	path                       []string
	depth, aliases, aliasBytes int
}

// Exhausted reports whether aliases have expanded past their limit.
func (e *Expander) Exhausted() bool { return e.aliasBytes > MaxAliasBytes }

// Expand resolves a document's aliases and merge keys. Its error is an *Error.
func (e *Expander) Expand(node *yaml.Node) (*Tree, error) {
	e.depth++
	defer func() { e.depth-- }()
	if e.depth > MaxDepth {
		return nil, &Error{node.Line, ErrTooDeep}
	}
	if err := e.charge(node); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		e.aliases++
		defer func() { e.aliases-- }()
		return e.Expand(node.Alias)
	case yaml.MappingNode:
		return e.mapping(node)
	case yaml.SequenceNode:
		return e.list(node)
	}
	if e.CheckScalar != nil {
		if err := e.CheckScalar(e.path, node.Value); err != nil {
			return nil, &Error{node.Line, err}
		}
	}
	return scalar(node), nil
}

func (e *Expander) expandAt(step string, node *yaml.Node) (*Tree, error) {
	e.path = append(e.path, step)
	defer func() { e.path = e.path[:len(e.path)-1] }()
	return e.Expand(node)
}

// charge counts a node that is reached through an alias.
func (e *Expander) charge(node *yaml.Node) error {
	const perNode = 16
	if e.aliases > 0 {
		e.aliasBytes += perNode + len(node.Value)
	}
	if e.Exhausted() {
		return &Error{node.Line, fmt.Errorf("YAML aliases expand past the limit of %d MiB", MaxAliasBytes>>20)}
	}
	return nil
}

// oldBooleans are booleans unless quoted, because kubectl reads YAML 1.1.
var oldBooleans = map[string]string{
	"y": "true", "yes": "true", "on": "true", "n": "false", "no": "false", "off": "false",
}

func scalar(node *yaml.Node) *Tree {
	value := &Tree{Line: node.Line, Written: node.Value}
	switch node.ShortTag() {
	case "!!null":
		value.Text = "null"
	case "!!bool":
		value.Text = strconv.FormatBool(strings.EqualFold(node.Value, "true"))
	case "!!int", "!!float":
		value.Text = numberAsJSON(node)
	default:
		if node.Style == 0 && len(node.Value) <= len("yes") {
			value.Text = oldBooleans[strings.ToLower(node.Value)]
		}
	}
	if value.Text == "" {
		value.Form, value.Text = String, node.Value
	}
	return value
}

// numberAsJSON is empty for a number that JSON does not have.
func numberAsJSON(node *yaml.Node) string {
	if small, err := strconv.ParseInt(node.Value, 10, 32); err == nil && strconv.FormatInt(small, 10) == node.Value {
		return node.Value
	}
	var number float64
	if node.Decode(&number) != nil || math.IsInf(number, 0) || math.IsNaN(number) {
		return ""
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

func (e *Expander) list(node *yaml.Node) (*Tree, error) {
	list := &Tree{Form: List, Line: node.Line, Children: make([]*Tree, len(node.Content))}
	for i, item := range node.Content {
		var err error
		if list.Children[i], err = e.expandAt("["+strconv.Itoa(i)+"]", item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (e *Expander) mapping(node *yaml.Node) (*Tree, error) {
	mapping := &Tree{Form: Mapping, Line: node.Line, Children: slices.Grow([]*Tree(nil), len(node.Content)/2)}
	places := make(map[string]int, len(node.Content)/2)
	add := func(value *Tree) {
		places[value.Key] = len(mapping.Children)
		mapping.Children = append(mapping.Children, value)
	}
	var merged []*Tree
	for pair := range slices.Chunk(node.Content, 2) {
		value, err := e.entry(pair[0], pair[1])
		if err != nil {
			return nil, err
		}
		switch place, repeated := places[value.Key]; {
		case pair[0].ShortTag() == "!!merge":
			merged = append(append(merged, value), value.Items()...)
		case repeated:
			if err := e.Repeated(e.path, mapping.Children[place], value); err != nil {
				return nil, &Error{value.Line, err}
			}
			mapping.Children[place] = value
		default:
			add(value)
		}
	}
	for _, source := range merged {
		for _, value := range source.Children {
			if _, own := places[value.Key]; !own && source.Form == Mapping {
				add(value)
			}
		}
	}
	return mapping, nil
}

func (e *Expander) entry(key, node *yaml.Node) (*Tree, error) {
	line := key.Line
	if key.Kind == yaml.AliasNode {
		key = key.Alias
		e.aliasBytes += len(key.Value)
	}
	if key.Kind != yaml.ScalarNode {
		return nil, &Error{key.Line, errors.New("a key must be plain text; if this is a template, render it first")}
	}
	if err := e.charge(key); err != nil {
		return nil, err
	}
	value, err := e.expandAt(key.Value, node)
	if err != nil {
		return nil, err
	}
	value.Key, value.Line = key.Value, line
	return value, nil
}
