package snapshot

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
)

// Encoder keeps files small by writing each Spec once, with the first change that uses it.
type Encoder struct{ written map[string]bool }

// NewSpec returns the change's Spec if it has one that has not been written yet.
func (e *Encoder) NewSpec(change Change) *Spec {
	ref := change.specRef()
	if ref == nil || e.written[ref.ID] {
		return nil
	}
	if e.written == nil {
		e.written = map[string]bool{}
	}
	e.written[ref.ID] = true
	return ref.Spec
}

// Decoder undoes Encoder.
type Decoder struct{ specs map[string]*Spec }

// Resolve gives a change that was just read its Spec; spec is the one written with it, if any.
// It reports false if that Spec never came, and leaves an empty one.
func (d *Decoder) Resolve(change Change, spec *Spec) bool {
	if d.specs == nil {
		d.specs = map[string]*Spec{}
	}
	if spec != nil {
		d.specs[spec.ID] = spec
	}
	ref := change.specRef()
	if ref == nil {
		return true
	}
	if ref.Spec == nil {
		ref.Spec = &Spec{}
	}
	known, ok := d.specs[ref.ID]
	if ok {
		ref.Spec = known
	}
	return ok
}

func (c Change) specRef() *SpecRef {
	switch {
	case c.Pod != nil:
		return &c.Pod.Spec
	case c.Workload != nil && c.Workload.Template != nil:
		return &c.Workload.Template.Spec
	}
	return nil
}

const (
	fileVersion = "spotchaos.io/v1"
	fileKind    = "Snapshot"
)

// A snapshot file is JSON lines: a fileHeader, then a fileLine for each object, then the end.
type fileHeader struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type fileLine struct {
	Change
	Spec *Spec `json:"spec,omitempty"`
	End  bool  `json:"end,omitempty"`
}

// Write saves the cluster.
func (c *Cluster) Write(w io.Writer) error { return Write(w, c.Changes()) }

// Write saves the cluster that Changes has yielded.
func Write(w io.Writer, cluster iter.Seq[Change]) error {
	buffered := bufio.NewWriter(w)
	lines := json.NewEncoder(buffered)
	if err := lines.Encode(fileHeader{fileVersion, fileKind}); err != nil {
		return err
	}
	var specs Encoder
	for change := range cluster {
		if err := lines.Encode(fileLine{Change: change, Spec: specs.NewSpec(change)}); err != nil {
			return err
		}
	}
	return errors.Join(lines.Encode(fileLine{End: true}), buffered.Flush())
}

// Read loads what Write saved.
func Read(r io.Reader) (*Cluster, error) {
	lines := json.NewDecoder(r)
	var header fileHeader
	if err := lines.Decode(&header); err != nil || header.Kind != fileKind {
		return nil, errors.New("not a spotchaos snapshot")
	}
	if header.APIVersion != fileVersion {
		return nil, fmt.Errorf("the snapshot is in format %q, from a newer spotchaos; upgrade to read it", header.APIVersion)
	}
	cluster := New()
	var specs Decoder
	for number := 2; ; number++ {
		var line fileLine
		if err := lines.Decode(&line); err != nil {
			return nil, fmt.Errorf("the snapshot is damaged or cut off at line %d: %w", number, err)
		}
		if line.End {
			return cluster, nil
		}
		if !specs.Resolve(line.Change, line.Spec) {
			return nil, fmt.Errorf("the snapshot is damaged at line %d: its pod spec is missing", number)
		}
		cluster.Apply(line.Change)
	}
}
