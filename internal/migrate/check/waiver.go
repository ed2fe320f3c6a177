package check

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/analysis/lint"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	"github.com/spotchaos/spotchaos/internal/cluster/manifest"
	"github.com/spotchaos/spotchaos/internal/util/errkind"
	"github.com/spotchaos/spotchaos/scenarios"
)

// The annotations with which a workload waives its own findings.
const (
	waiveRules   = "spotchaos.io/waive"
	waiveReason  = "spotchaos.io/waive-reason"
	waiveExpires = "spotchaos.io/waive-expires"
)

// Waiver is a scenario's waiver, which may also be narrowed to some rules. With rules, it needs no workload.
type Waiver struct {
	scenarios.Waiver
	Rules []string `json:"rules,omitempty"`
}

func (w Waiver) validate() error {
	var faults []string
	if strings.TrimSpace(w.Reason) == "" {
		faults = append(faults, "it gives no reason")
	}
	if w.Workload == "" && len(w.Rules) == 0 {
		faults = append(faults, "it names neither a workload nor rules")
	}
	if strings.Count(w.Workload, "/") > 1 {
		faults = append(faults, fmt.Sprintf("%q is not Kind/name, or a name", w.Workload))
	}
	if _, err := time.Parse(time.DateOnly, w.Expires); w.Expires != "" && err != nil {
		faults = append(faults, fmt.Sprintf("%q is not a date as YYYY-MM-DD", w.Expires))
	}
	for _, name := range w.Rules {
		if rule.Named(name) == nil {
			faults = append(faults, fmt.Sprintf("no rule is named %q", name))
		}
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, ", and "))
	}
	return nil
}

func (w Waiver) covers(f result.Finding) bool {
	if len(w.Rules) > 0 && !slices.Contains(w.Rules, f.Rule) {
		return false
	}
	if w.Workload == "" {
		return w.Namespace == "" || w.Namespace == f.Namespace
	}
	return w.Matches(f.Namespace, f.Workload)
}

// waiverDocument is one document of a waivers file.
type waiverDocument struct {
	APIVersion string   `json:"apiVersion"`
	Waivers    []Waiver `json:"waivers"`
}

// ReadWaivers reads a YAML or JSON file in which each document has a list under "waivers".
func ReadWaivers(path string) (waivers []Waiver, err error) {
	text, err := manifest.ReadFile(path)
	if err != nil {
		return nil, errkind.BadInput("--waivers: %w", err)
	}
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		var document waiverDocument
		encoded, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err := cmp.Or(err, yaml.UnmarshalStrict(encoded, &document)); err != nil {
			return nil, errkind.BadInput("--waivers: %s: %w; "+
				"it must hold `waivers`, a list of namespace, workload, rules, reason and expires", path, err)
		}
		if document.APIVersion != "" && document.APIVersion != result.APIVersion {
			return nil, errkind.BadInput("--waivers: %s has apiVersion %q, and this program reads %s", path,
				document.APIVersion, result.APIVersion)
		}
		waivers = append(waivers, document.Waivers...)
	}
	var faults []error
	for i, w := range waivers {
		if err := w.validate(); err != nil {
			faults = append(faults, errkind.BadInput("--waivers: %s: waivers[%d]: %w", path, i, err))
		}
	}
	return waivers, errors.Join(faults...)
}

// waiverSet holds the waivers of the file, and those that workloads carry.
type waiverSet struct {
	file []Waiver
	own  map[types.UID]Waiver
	now  time.Time
}

// newWaiverSet also returns findings about the annotations that waive nothing.
func newWaiverSet(
	file []Waiver, workloads []lint.Assessment, now time.Time,
) (book waiverSet, faults []*lint.Finding) {
	book = waiverSet{file, map[types.UID]Waiver{}, now}
	for _, a := range workloads {
		rules := strings.FieldsFunc(a.Annotation(waiveRules), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
		if len(rules) == 0 {
			continue
		}
		w := Waiver{scenarios.Waiver{Reason: a.Annotation(waiveReason), Expires: a.Annotation(waiveExpires)}, rules}
		err := w.validate()
		if err == nil {
			book.own[a.Ref.UID] = w
			continue
		}
		faults = append(faults, &lint.Finding{Object: a.Ref.UID, Finding: result.Finding{
			Rule: rule.BadAnnotation.Name, Severity: rule.BadAnnotation.Severity, Namespace: a.Namespace,
			Workload: a.Ref.String(),
			Message:  fmt.Sprintf("The waiver on %s is ignored: %v.", a.Ref.Name, err),
			Fix: fmt.Sprintf("List rules in %s, say why in %s, and give any last day in %s.", waiveRules, waiveReason,
				waiveExpires),
		}})
	}
	return book, faults
}

// apply turns a waived error into a warning, and says so if a waiver has expired. It returns the waivers that match.
func (b waiverSet) apply(o *lint.Finding) (matching []*Waiver) {
	if own, has := b.own[o.Object]; has && own.covers(o.Finding) {
		matching = append(matching, &own)
	}
	for i := range b.file {
		if b.file[i].covers(o.Finding) {
			matching = append(matching, &b.file[i])
		}
	}
	expired := ""
	for _, w := range matching {
		if w.Expired(b.now) {
			expired = max(expired, w.Expires)
			continue
		}
		if o.Waived = w.Reason; o.Severity == result.Error {
			o.Severity = result.Warning
		}
		return matching
	}
	if expired != "" {
		o.Message += " Its waiver expired on " + expired + "."
	}
	return matching
}
