package patch

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/spotchaos/spotchaos/internal/yaml/yamltree"
)

// ApplyToSpec returns the target's spec with the patch merged into it, as the API server would. The result shares the
// parts that do not change. The type may hold only some of the spec's fields. For a CronJob, it stands for the spec of
// the Job.
//
// Package strategicpatch needs the whole spec as maps, which is too slow for a large check. The tests compare the two.
func ApplyToSpec[Spec any](p *Patch, spec Spec) (Spec, error) {
	changes := p.Fields.mapping().Get("spec")
	if job := changes.Get("jobTemplate", "spec"); job != nil {
		changes = job
	}
	err := merge(reflect.ValueOf(&spec).Elem(), changes, "")
	return spec, err
}

// merge copies each pointer, map and list before it writes to it. mergeKey is for a list.
func merge(into reflect.Value, change *yamltree.Tree, mergeKey string) error {
	switch kind := into.Kind(); {
	case change.IsNull():
		into.SetZero()
	case kind == reflect.String && change.Form == yamltree.String:
		into.SetString(change.Text)
	case kind == reflect.Pointer:
		own := copyOf(into.Type().Elem(), into.Elem())
		into.Set(own.Addr())
		return merge(own, change, mergeKey)
	case kind == reflect.Struct && change.Form == yamltree.Mapping:
		return mergeStruct(into, change)
	case kind == reflect.Map && change.Form == yamltree.Mapping:
		return mergeMap(into, change)
	case kind == reflect.Slice && change.Form == yamltree.List:
		return mergeList(into, change, mergeKey)
	default:
		into.SetZero()
		return json.Unmarshal(change.AppendJSON(nil), into.Addr().Interface())
	}
	return nil
}

// copyOf is the zero value if there is no original.
func copyOf(t reflect.Type, original reflect.Value) reflect.Value {
	own := reflect.New(t).Elem()
	if original.IsValid() {
		own.Set(original)
	}
	return own
}

func mergeStruct(into reflect.Value, change *yamltree.Tree) error {
	fields := fieldsOf(into.Type())
	for _, value := range change.Children {
		field, isHeld := fields[value.Key]
		if !isHeld {
			continue
		}
		if field.isReplaced {
			into.FieldByIndex(field.index).SetZero()
		}
		if err := merge(into.FieldByIndex(field.index), value, field.mergeKey); err != nil {
			return fmt.Errorf("%s: %w", value.Key, err)
		}
	}
	return nil
}

func mergeMap(into reflect.Value, change *yamltree.Tree) error {
	own := reflect.MakeMap(into.Type())
	for key, value := range into.Seq2() {
		own.SetMapIndex(key, value)
	}
	into.Set(own)
	for _, entry := range change.Children {
		key := reflect.ValueOf(entry.Key).Convert(own.Type().Key())
		if entry.IsNull() {
			own.SetMapIndex(key, reflect.Value{})
			continue
		}
		value := copyOf(own.Type().Elem(), own.MapIndex(key))
		if err := merge(value, entry, ""); err != nil {
			return fmt.Errorf("%s: %w", entry.Key, err)
		}
		own.SetMapIndex(key, value)
	}
	return nil
}

// mergeList puts new items last. Kubernetes puts them first, but their order means nothing.
func mergeList(into reflect.Value, change *yamltree.Tree, mergeKey string) error {
	items, _ := itemsOf(change)
	if len(items) < len(change.Children) || mergeKey == "" {
		into.SetZero()
		mergeKey = ""
	}
	places, size := make([]int, len(items)), into.Len()
	for i, item := range items {
		if mergeKey != "" && item.Get(mergeKey) == nil {
			return fmt.Errorf("an item has no %s", mergeKey)
		}
		if places[i] = indexByKey(into, item.Get(mergeKey)); places[i] < 0 {
			places[i] = size
			size++
		}
	}
	own := reflect.MakeSlice(into.Type(), size, size)
	reflect.Copy(own, into)
	into.Set(own)
	for i, item := range items {
		if err := merge(own.Index(places[i]), item, ""); err != nil {
			return err
		}
	}
	return nil
}

// indexByKey finds the first item whose field has this value, or returns -1.
func indexByKey(list reflect.Value, key *yamltree.Tree) int {
	for i := range list.Len() {
		item := list.Index(i)
		if fmt.Sprint(item.FieldByIndex(fieldsOf(item.Type())[key.Key].index)) == key.Text {
			return i
		}
	}
	return -1
}

// structFields are by their names in JSON.
type structFields map[string]structField

type structField struct {
	index      []int
	mergeKey   string
	isReplaced bool
}

var fieldsByType sync.Map

func fieldsOf(t reflect.Type) structFields {
	if known, found := fieldsByType.Load(t); found {
		return known.(structFields)
	}
	fields := structFields{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields[name] = structField{field.Index, field.Tag.Get("patchMergeKey"), field.Tag.Get("patchStrategy") == "replace"}
	}
	fieldsByType.Store(t, fields)
	return fields
}
