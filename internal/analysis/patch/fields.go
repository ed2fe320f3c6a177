package patch

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/intstr"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/yamltree"
)

// Fields are the keys of a mapping, in order.
type Fields []Field

// Field is one key and its new value. A null value removes the key.
type Field struct {
	Key   string
	Value *yaml.Node
}

// Set gives a key a scalar or an API value. A list replaces the whole list, unless Kubernetes merges it by a key.
func Set[T any](key string, value T) Fields {
	if v := reflect.ValueOf(value); v.Kind() == reflect.String {
		return Fields{{key, stringNode(v.String())}}
	}
	switch scalar := any(value).(type) {
	case intstr.IntOrString:
		if scalar.Type == intstr.Int {
			return Set(key, scalar.IntVal)
		}
	case []string:
		return Fields{{key, &yaml.Node{Kind: yaml.SequenceNode, Content: lists.Map(scalar, stringNode)}}}
	case int, int32, int64:
		return Fields{{key, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: fmt.Sprint(scalar)}}}
	}
	// This is slow, but API types have only JSON tags.
	encoded, _ := k8syaml.Marshal(value)
	var document yaml.Node
	_ = yaml.Unmarshal(encoded, &document) // What was just encoded is valid.
	return Fields{{key, document.Content[0]}}
}

// Remove deletes keys.
func Remove(keys ...string) (fields Fields) {
	for _, key := range keys {
		fields = append(fields, Field{key, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}})
	}
	return fields
}

// Under nests fields below a dotted path. It is empty if they are.
func Under(path string, fields ...Fields) Fields {
	nested := slices.Concat(fields...)
	if len(nested) == 0 {
		return nil
	}
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		nested = Fields{{key, nested.Node()}}
	}
	return nested
}

// List sets a key to a list of mappings. It is empty if there are none.
func List(key string, items ...Fields) Fields {
	if len(items) == 0 {
		return nil
	}
	return Fields{{key, &yaml.Node{Kind: yaml.SequenceNode, Content: lists.Map(items, Fields.Node)}}}
}

// Append sets a list to its present items and one more.
func Append[T any](key string, present []T, item ...Fields) Fields {
	list := List(key, slices.Concat(item...))
	if len(present) > 0 {
		list[0].Value.Content = append(Set(key, present)[0].Value.Content, list[0].Value.Content...)
	}
	return list
}

// Replace sets a list that Kubernetes would otherwise merge by a key.
func Replace[T any](key string, items []T) Fields {
	return Append(key, items, Set(directiveKey, "replace"))
}

const directiveKey = "$patch"

// Node returns the fields as a mapping.
func (f Fields) Node() *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, field := range f {
		mapping.Content = append(mapping.Content, stringNode(field.Key), field.Value)
	}
	return mapping
}

func stringNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if yamltree.NeedsQuotes(text) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
