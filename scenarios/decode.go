package scenarios

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
	"go.yaml.in/yaml/v3"
)

// decoder fills a Scenario from YAML. Unlike the library's strict mode, it goes
// on after a fault, suggests the nearest key, and keeps each field's line for Validate.
type decoder struct {
	faults Faults
	lines  map[string]int
	nodes  int
}

// maxNodes bounds what aliases can expand to.
const maxNodes = 100_000

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// limitKeys say what may be disrupted, how and when. An empty one usually comes from a template whose variable was not set.
var limitKeys = []string{"selector", "nodes", "zone", "pool", "namespaces", "podSelector", "exec", "days", "hours"}

func isEmpty(node *yaml.Node) bool {
	node = cmp.Or(node.Alias, node)
	return isNull(node) || len(node.Content) == 0 && strings.TrimSpace(node.Value) == ""
}

// plainKey matches what may be a misspelt key. Other text may be a part of a secret, and no error repeats it.
var plainKey = regexp.MustCompile(`^[A-Za-z_-]{1,32}$`)

func (d *decoder) fault(node *yaml.Node, path, format string, args ...any) {
	d.faults = append(d.faults, Fault{Line: node.Line, Path: path, Message: fmt.Sprintf(format, args...)})
}

// lineOf falls back on the nearest parent for a field that the file leaves out.
func (d *decoder) lineOf(path string) int {
	for {
		if line, ok := d.lines[path]; ok {
			return line
		}
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
}

func (d *decoder) overLimit(node *yaml.Node) bool {
	if d.nodes++; d.nodes == maxNodes {
		d.fault(node, "", "aliases expand to more than %d values", maxNodes)
	}
	return d.nodes >= maxNodes
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	node = cmp.Or(node.Alias, node)
	if d.overLimit(node) {
		return
	}
	if into.Kind() == reflect.Pointer {
		if isNull(node) && into.Type().Elem().Kind() != reflect.Struct {
			return
		}
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch {
	case isNull(node):
	case into.Kind() == reflect.Struct:
		d.decodeStruct(node, into, path)
	case into.Kind() == reflect.Slice:
		d.decodeList(node, into, path)
	default:
		d.decodeScalar(node, into, path)
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, into reflect.Value, path string) {
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			fields[key] = field.Index
		}
	}
	keys := slices.Sorted(maps.Keys(fields))
	if node.Kind != yaml.MappingNode {
		d.fault(node, path, "must be a mapping with keys among %s", strings.Join(keys, ", "))
		return
	}
	pairs := slices.Collect(slices.Chunk(node.Content, 2))
	for _, pair := range pairs {
		if pair[0].ShortTag() == "!!merge" && !d.overLimit(node) {
			d.decode(pair[1], into, path) // first, so that the mapping's own keys win
		}
	}
	seen := map[string]bool{}
	for _, pair := range pairs {
		key := pair[0].Value
		at := strings.TrimPrefix(path+"."+key, ".")
		index, known := fields[key]
		switch {
		case pair[0].ShortTag() == "!!merge":
		case !known && !plainKey.MatchString(key):
			d.fault(pair[0], path, "has a key that is not one of %s; a value with commas or colons needs quotes",
				strings.Join(keys, ", "))
		case !known:
			d.fault(pair[0], at, "unknown key; did you mean %q?", nearest(key, keys))
		case seen[key]:
			d.fault(pair[0], at, "is given twice")
		case slices.Contains(limitKeys, key) && isEmpty(pair[1]):
			d.fault(pair[0], at, "is empty, which would remove this limit; give it a value, or leave the key out")
		default:
			seen[key], d.lines[at] = true, pair[0].Line
			d.decode(pair[1], into.FieldByIndex(index), at)
		}
	}
}

func (d *decoder) decodeList(node *yaml.Node, into reflect.Value, path string) {
	if node.Kind != yaml.SequenceNode {
		d.fault(node, path, "must be a list")
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		d.lines[at] = item.Line
		d.decode(item, into.Index(i), at)
	}
}

func (d *decoder) decodeScalar(node *yaml.Node, into reflect.Value, path string) {
	text, isText := into.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case node.Kind != yaml.ScalarNode:
		d.fault(node, path, "must be a single value")
	case isText:
		if err := text.UnmarshalText([]byte(node.Value)); err != nil {
			d.fault(node, path, "%v", err)
		}
	case into.Kind() == reflect.String:
		into.SetString(node.Value)
	case into.Kind() == reflect.Bool:
		if node.Decode(into.Addr().Interface()) != nil {
			d.fault(node, path, "%q is not true or false", node.Value)
		}
	case node.ShortTag() != "!!int" || node.Decode(into.Addr().Interface()) != nil:
		d.fault(node, path, "%q is not a whole number", node.Value)
	}
}

func nearest(key string, keys []string) string {
	const longestKey = 64
	key = strings.ToLower(key[:min(len(key), longestKey)])
	distance := func(candidate string) int { return smetrics.WagnerFischer(key, strings.ToLower(candidate), 1, 1, 2) }
	return slices.MinFunc(keys, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
