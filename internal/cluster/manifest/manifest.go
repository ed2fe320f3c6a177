// Package manifest reads the files that people apply to clusters into a
// snapshot, and remembers the file and line of each object. It never uses the network.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/yamltree"
)

// The limits of one Load.
const (
	MaxBytes = 128 << 20

	maxProblems = 20
)

// Stdin is the path that stands for standard input, and StdinName is its Source.File.
const (
	Stdin     = "-"
	StdinName = "(stdin)"
)

// ErrNoObjects is the cause of a refusal for input that is readable, but empty.
var ErrNoObjects = errors.New("there are no Kubernetes objects")

// Source is where something was read.
type Source struct {
	File string `json:"file"`
	// Line counts from 1. It is 0 for a whole file or folder.
	Line int `json:"line,omitempty"`
	// Template is the chart's file that `helm template` says the object came from.
	Template string `json:"template,omitempty"`
}

func (s Source) String() string {
	text := s.File
	if s.Line > 0 {
		text = fmt.Sprintf("%s:%d", s.File, s.Line)
	}
	if s.Template != "" {
		text += " (" + s.Template + ")"
	}
	return text
}

// Problem is a warning, or a reason why input cannot be read.
type Problem struct {
	Source
	Message string `json:"message"`
}

func (p Problem) Error() string { return p.String() + ": " + p.Message }

// Set is what some manifests hold. Objects have snapshot.ManifestUID for their
// UID, and those of a namespaced kind that name no namespace are in "default".
type Set struct {
	Cluster *snapshot.Cluster
	// Sources has every object of Cluster, but for those of a saved snapshot.
	Sources  map[types.UID]Source
	Warnings []Problem
	// Objects also counts those that say nothing about spot, such as ConfigMaps.
	Objects int
}

// loader is the state of one Load.
type loader struct {
	Set
	reducer  snapshot.Reducer
	problems []Problem
	bytes    int
	expander yamltree.Expander
	// named has every object, whether or not the snapshot keeps it.
	named map[types.UID]Source
}

// Load reads files, folders, kustomizations, saved snapshots and Stdin. Its
// error is a errkind.ErrBadInput that lists what cannot be read, or a
// errkind.ErrRefused if there is no object at all; the warnings come with either.
func Load(paths []string, stdin io.Reader) (*Set, error) {
	l := &loader{Set: Set{Cluster: snapshot.New(), Sources: map[types.UID]Source{}}, named: map[types.UID]Source{}}
	for _, path := range paths {
		if path == Stdin {
			l.readStream(StdinName, stdin)
		} else {
			l.readPath(path)
		}
	}
	switch {
	case len(l.problems) > 0:
		return &l.Set, errkind.BadInput("%s", l.account())
	case l.Objects == 0:
		return &l.Set, errkind.Refused("nothing tested: %w in %s", ErrNoObjects, strings.Join(paths, ", "))
	}
	l.Cluster.CopyTemplatesToOwners()
	l.Cluster.AdmitTemplates()
	return &l.Set, nil
}

func (l *loader) account() string {
	var lines []string
	for _, problem := range lists.First(l.problems, maxProblems) {
		lines = append(lines, problem.Error())
	}
	if len(l.problems) > maxProblems {
		lines = append(lines, "and more")
	}
	if len(lines) == 1 {
		return lines[0]
	}
	return "the manifests cannot be read:\n  " + strings.Join(lines, "\n  ")
}

// stopped reports whether reading on is of no use.
func (l *loader) stopped() bool {
	return len(l.problems) > maxProblems || l.bytes > MaxBytes || l.expander.Exhausted()
}

func (l *loader) warn(at Source, format string, args ...any) {
	l.Warnings = append(l.Warnings, Problem{at, fmt.Sprintf(format, args...)})
}

// fail records an error at a place, unless it is a Problem and so has its own.
func (l *loader) fail(at Source, err error) {
	problem := Problem{at, err.Error()}
	if path := (*os.PathError)(nil); errors.As(err, &path) {
		problem.Message = path.Err.Error()
	}
	errors.As(err, &problem)
	l.problems = append(l.problems, problem)
}
