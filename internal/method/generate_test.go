package method

import (
	"bytes"
	"flag"
	"fmt"
	"go/format"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/spotchaos/spotchaos/scenarios"
)

var update = flag.Bool("update", false, "write the generated files")

func TestGeneratedFilesMatchTheTable(t *testing.T) {
	for path, want := range map[string][]byte{
		"../../scenarios/methods.go":      scenarioTable(t),
		"../../deploy/chart/methods.yaml": chartTable(t),
	} {
		if *update {
			if err := os.WriteFile(path, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run `make generate` (%v)", path, err)
		}
	}
}

func scenarioTable(t *testing.T) []byte {
	var constants, rows strings.Builder
	for _, m := range All() {
		fmt.Fprintf(&constants, "// %s %s\n%[1]s Method = %[3]q\n", m.Constant,
			strings.ToLower(m.Summary[:1])+m.Summary[1:], m.Name)
		fmt.Fprintf(&rows, "{name: %s, options: %#v, wholeNode: %t},\n", m.Constant, m.Options, m.Real)
	}
	source, err := format.Source(fmt.Appendf(nil, `// Code generated from internal/method by "make generate". DO NOT EDIT.

package scenarios

// The methods.
const (
%s)

var methods = []methodRules{
%s}
`, &constants, &rows))
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// chartTable gives each method's writes, by default and with each of its switches on.
func chartTable(t *testing.T) []byte {
	methods := map[scenarios.Method]map[string]Writes{}
	for _, m := range All() {
		if m.Irreversible {
			continue
		}
		methods[m.Name] = map[string]Writes{"default": m.Writes(scenarios.Take{})}
		for _, option := range m.Options {
			var take scenarios.Take
			if isSwitch := yaml.Unmarshal([]byte(option+": true"), &take) == nil; isSwitch {
				methods[m.Name][option] = m.Writes(take)
			}
		}
	}
	table, err := yaml.Marshal(methods)
	if err != nil {
		t.Fatal(err)
	}
	return append([]byte("# Generated from internal/method by `make generate`.\n"), table...)
}
