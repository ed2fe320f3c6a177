// Package manifest reads the files that people apply to clusters into a
// snapshot, and remembers the file and line of each object. It renders kustomizations, Helm charts,
// and the objects of Flux and Argo CD. It uses the network only if Options.FetchCharts is set.
package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/util/errkind"
	"github.com/spotchaos/spotchaos/internal/util/lists"
	"github.com/spotchaos/spotchaos/internal/util/say"
	"github.com/spotchaos/spotchaos/internal/yaml/yamltree"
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
	// Environment is the overlay, cluster folder or release that the object belongs to.
	Environment string `json:"environment,omitempty"`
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
	// Advice says what to do about a warning, if the file may well be correct.
	Advice string `json:"-"`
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
	// Environments names those whose objects are in the set.
	Environments []string
	// Origins is like Sources. It is empty unless Options.Edited is set.
	Origins map[types.UID]*Origin
	// CanaryTargets holds the workloads that Flagger copies, and whose Services it creates.
	CanaryTargets sets.Set[types.UID]
}

// ShowsAllPods reports whether the set is a cluster or a copy of one, and so has what operators create.
func (s *Set) ShowsAllPods() bool { return len(s.Cluster.Nodes) > 0 && len(s.Cluster.Pods) > 0 }

// IsRoot reports whether the set is that of a kustomization which was given as a path.
func (s *Set) IsRoot() bool { return slices.Contains(s.Environments, rootEnvironment) }

// Options say how to read charts, and which part of a repository is wanted.
type Options struct {
	Stdin io.Reader
	// Values are the values files for the charts that are given as paths.
	Values []string
	// ReleaseName is for a chart that no release uses. The default is the name of the chart's folder.
	ReleaseName string
	// ChartDir holds the charts that Flux and Argo CD objects name, each in a folder of its name.
	ChartDir string
	// FetchCharts lets Helm download the others.
	FetchCharts bool
	// RepositoryURLs are addresses of the repository that is read, besides those of its git remotes.
	RepositoryURLs []string
	// KubernetesVersion is for charts. The default is that of the nodes in the input, or else Helm's own.
	KubernetesVersion string
	// APIVersions are for charts too. They add to the built-in ones, and to those of the input's custom objects.
	APIVersions []string
	// Environment, if set, leaves out all other environments.
	Environment string
	// Edited holds texts, by RealPath, that are read in place of the files. If it is not nil, a Set has Origins.
	Edited map[string][]byte
}

// loader is the state of one Load.
type loader struct {
	Set
	Options
	ctx context.Context
	// held has the objects whose environment is not known yet. Unless holdAll is set, it has only those that
	// rendering needs, so that a large dump is not held in memory twice.
	held    []heldObject
	holdAll bool
	// charts lists the charts that were found in folders. usedCharts holds the RealPath of those that a release uses.
	charts     []string
	usedCharts map[string]bool
	// usedFiles holds the RealPath of each file that was read for a release, or for an object that applies a folder.
	usedFiles sets.Set[string]
	facts     clusterFacts
	roots     []string
	reducer   snapshot.Reducer
	problems  []Problem
	bytes     int
	expander  yamltree.Expander
	// encoded is the latest object as JSON.
	encoded []byte
	// repeatedKeys has the path of each key that the latest document has twice.
	repeatedKeys []string
	// named has every object, whether or not the snapshot keeps it.
	named      map[types.UID]Source
	envSources envSources
}

// Load is LoadAll for input that must describe one cluster.
func Load(ctx context.Context, paths []string, opts Options) (*Set, error) {
	sets, err := LoadAll(ctx, paths, opts)
	if len(sets) == 1 || err != nil {
		return sets[0], err
	}
	var names []string
	for _, set := range sets {
		// A folder that is itself a kustomization means that one, as it does for kubectl.
		if set.IsRoot() {
			opts.Environment = rootEnvironment
			return Load(ctx, paths, opts)
		}
		names = append(names, set.Environments...)
	}
	return sets[0], errkind.BadInput("the input has several environments with the same workloads; "+
		"choose one with --environment: %s", say.Some(names, maxProblems))
}

// LoadAll reads files, folders, kustomizations, charts, saved snapshots and Stdin. Environments that define the same
// workload are in different sets, so that none hides another. There is always one set, and the first has the warnings.
//
// The error is an errkind.ErrBadInput that lists what cannot be read, or an errkind.ErrRefused if there is no object.
func LoadAll(ctx context.Context, paths []string, opts Options) ([]*Set, error) {
	l := &loader{
		Set:     Set{Cluster: snapshot.New(), Sources: map[types.UID]Source{}, Origins: map[types.UID]*Origin{}},
		Options: opts, ctx: ctx, envSources: newEnvSources(),
		named: map[types.UID]Source{}, usedCharts: map[string]bool{}, usedFiles: sets.New[string](),
	}
	l.CanaryTargets = sets.New[types.UID]()
	l.holdAll = slices.ContainsFunc(paths, func(path string) bool {
		return isFolder(path) || isKustomization(path) || isChart(path)
	})
	if len(opts.Values) > 0 && !slices.ContainsFunc(paths, isChart) {
		l.fail(Source{File: "--values"}, errors.New("no -f names a chart"))
	}
	if opts.ChartDir != "" && !isFolder(opts.ChartDir) {
		l.fail(Source{File: opts.ChartDir}, errors.New("--chart-dir must name a folder"))
	}
	if _, err := version.ParseGeneric(opts.KubernetesVersion); err != nil && opts.KubernetesVersion != "" {
		l.fail(Source{File: "--kubernetes-version"}, fmt.Errorf("%q is not a version such as 1.37", opts.KubernetesVersion))
	}
	// Charts come last, because the other paths may tell about the cluster.
	for _, path := range append(slices.DeleteFunc(slices.Clone(paths), isChart), lists.Where(paths, isChart)...) {
		if path == Stdin {
			l.readStream(StdinName, opts.Stdin)
		} else {
			l.readPath(path)
		}
	}
	sets := l.sets(l.render())
	switch {
	case ctx.Err() != nil:
		return sets, fmt.Errorf("interrupted: %w", context.Cause(ctx))
	case len(l.problems) > 0:
		return sets, errkind.BadInput("%s", l.account())
	case l.Objects == 0:
		return sets, errkind.Refused("nothing tested: %w in %s", ErrNoObjects, strings.Join(paths, ", "))
	}
	for _, set := range sets {
		set.Cluster.Link()
		set.Cluster.AdmitTemplates()
	}
	return sets, nil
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
	return len(l.problems) > maxProblems || l.bytes > MaxBytes || l.expander.Exhausted() ||
		(l.ctx != nil && l.ctx.Err() != nil)
}

func (l *loader) warn(at Source, format string, args ...any) {
	l.Warnings = append(l.Warnings, Problem{Source: at, Message: fmt.Sprintf(format, args...)})
}

// warnNotChecked is for an object that could not be rendered.
func (l *loader) warnNotChecked(at Source, subject string, cause error) {
	advice := "Give spotchaos what the message names, or check the cluster in which this runs."
	if errors.Is(cause, errChartMissing) {
		advice = "Download the chart with `helm pull --untar --untardir FOLDER`, and pass --chart-dir FOLDER. " +
			"Or pass --fetch-charts."
	}
	message := subject + " was not checked: " + unknownMark.ReplaceAllString(cause.Error(), "$${$1}")
	l.Warnings = append(l.Warnings, Problem{Source: at, Message: message, Advice: advice})
}

// fail records an error at a place, unless it is a Problem and so has its own.
func (l *loader) fail(at Source, err error) {
	problem := Problem{Source: at, Message: err.Error()}
	if path := (*os.PathError)(nil); errors.As(err, &path) {
		problem.Message = path.Err.Error()
	}
	errors.As(err, &problem)
	l.problems = append(l.problems, problem)
}
