package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/yamltree"
)

const kustomizeGroup = "kustomize.config.k8s.io"

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// build is one run of kustomize. It is also the file system that kustomize
// reads, which is where the limits are kept and remote references refused.
type build struct {
	filesys.FileSystem
	loader *loader
	path   string
	// read and resources hold the RealPath of each file that was read, and that was listed under resources.
	read, resources sets.Set[string]
	// inParallel is set while other builds run.
	inParallel bool
	// kustomizations lists those that were read, in order.
	kustomizations []string
	// component is set for a kustomization that only adds to others.
	component bool
	output    []byte
	err       error
}

func (l *loader) kustomize(path string) *build { return l.newBuild(path).run() }

// newBuild gives it limits of its own, because a base is read once for each overlay. What it makes counts towards ours.
func (l *loader) newBuild(path string) *build {
	return &build{
		FileSystem: filesys.MakeFsOnDisk(), loader: l.nested(), path: path, read: sets.New[string](),
		resources: sets.New[string](),
	}
}

func (b *build) run() *build {
	output, err := runKustomize(b, RealPath(filepath.Dir(b.path)))
	b.output, b.err = output, cmp.Or(b.err, err) // kustomize turns our errors into text, or drops them
	return b
}

func runKustomize(files filesys.FileSystem, folder string) (output []byte, err error) {
	defer func() {
		if failure := recover(); failure != nil { // it has been known to, on a malformed patch
			err = fmt.Errorf("kustomize failed: %v", failure)
		}
	}()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, folder)
	if err != nil {
		return nil, fmt.Errorf("kustomize: %w", err)
	}
	return resources.AsYaml()
}

// adopt adds what a build made.
func (l *loader) adopt(b *build) {
	if l.bytes += len(b.output); l.bytes > MaxBytes {
		b.err = errTooLarge
	}
	if b.err == nil {
		b.err = l.eachObject(b.path, b.output, func(o object) {
			o.source, o.built, o.kustomizations = b.sourceOf(o), true, b.kustomizations
			l.hold(heldObject{object: o, from: b.path, environment: l.environmentOf(filepath.Dir(b.path))})
		})
	}
	if b.err != nil {
		l.fail(Source{File: b.path}, b.err)
	}
}

// sourceAnnotation carries an object's line and file through kustomize, which keeps the annotations of its own domain.
// Its buildMetadata would rewrite every object for each patch.
const sourceAnnotation = konfig.ConfigAnnoDomain + "/spotchaos-source"

func (b *build) sourceOf(made object) Source {
	number, file, found := strings.Cut(made.Str("metadata", "annotations", sourceAnnotation), " ")
	if line, err := strconv.Atoi(number); found && err == nil {
		return Source{File: file, Line: line}
	}
	return Source{File: b.path, Line: 1}
}

// withSources leaves a text that it cannot annotate to kustomize, which says what is wrong with it.
func withSources(file string, text []byte, nodes []*kyaml.Node) []byte {
	var annotate func(node *kyaml.RNode) error
	annotate = func(node *kyaml.RNode) error {
		if items := node.Field("items"); items != nil && strings.HasSuffix(node.GetKind(), "List") {
			return items.Value.VisitElements(annotate)
		}
		return node.PipeE(kyaml.SetAnnotation(sourceAnnotation, fmt.Sprint(node.YNode().Line, " ", file)))
	}
	var annotated bytes.Buffer
	encoder := kyaml.NewEncoder(&annotated)
	for _, node := range lists.Where(nodes, func(node *kyaml.Node) bool { return node.Tag != kyaml.NodeTagNull }) {
		if object := kyaml.NewRNode(node); object.DeAnchor() != nil || annotate(object) != nil ||
			encoder.Encode(node) != nil {
			return text
		}
	}
	return annotated.Bytes()
}

// shown names a file by way of the path that the user gave.
func (b *build) shown(path string) string {
	dir := filepath.Dir(b.path)
	if relative, err := filepath.Rel(RealPath(dir), path); err == nil {
		return filepath.Join(dir, relative)
	}
	return path
}

// CleanedAbs is called by kustomize. It must also find a file that exists only as an edit.
func (b *build) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if _, isEdited := b.loader.editedText(path); isEdited {
		folder, name := filepath.Split(RealPath(path))
		return filesys.ConfirmedDir(filepath.Clean(folder)), name, nil
	}
	return b.FileSystem.CleanedAbs(path)
}

// ReadFile is called by kustomize.
func (b *build) ReadFile(path string) ([]byte, error) {
	if _, isEdited := b.loader.editedText(path); b.err != nil || (!isEdited && !linksToFile(path)) {
		return nil, cmp.Or(b.err, fmt.Errorf("%s is not a file", b.shown(path)))
	}
	text, err := b.loader.fileText(path)
	if err == nil {
		text, err = b.vet(path, text)
	}
	b.err = err
	return text, err
}

func (b *build) vet(path string, text []byte) ([]byte, error) {
	file := b.shown(path)
	b.read.Insert(path)
	var nodes []*kyaml.Node
	isWhole := true
	for node, err := range documents(file, text) {
		if err != nil && !isKustomization(path) {
			return text, nil // it may be data for a ConfigMap; if not, kustomize says so
		}
		if err != nil {
			return nil, err
		}
		document, err := b.loader.expand(file, node)
		if problem := (Problem{}); errors.As(err, &problem) &&
			(b.loader.stopped() || problem.Message == yamltree.ErrTooDeep.Error() || isKustomization(path)) {
			return nil, err
		}
		if nodes = append(nodes, node); err != nil {
			isWhole = false
			continue
		}
		if isKustomization(path) {
			return b.vetKustomization(path, document)
		}
		b.loader.unwrap(file, document, object{}.kind, func(o object) {
			if o.Str("apiVersion") == konfig.BuiltinPluginApiVersion {
				err = cmp.Or(err, b.stayLocal(path, o.Tree, ""))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if isWhole && b.resources.Has(path) {
		return withSources(file, text, nodes), nil
	}
	return text, nil
}

func (b *build) vetKustomization(path string, document *yamltree.Tree) ([]byte, error) {
	b.kustomizations = append(b.kustomizations, b.shown(path))
	if path == RealPath(b.path) {
		b.component = document.Str("kind") == types.ComponentKind
	}
	if b.resources.Insert(listedBy(path, document)...); b.inParallel && document.Get("openapi") != nil {
		return nil, errNotInParallel
	}
	if charts := cmp.Or(document.Get("helmCharts"), document.Get("helmChartInflationGenerator")); len(charts.Items()) > 0 {
		return nil, b.refuse(path, charts, "Helm is not run")
	}
	return document.AppendJSON(nil), b.stayLocal(path, document, "")
}

var (
	// pathKeys hold what kustomize loads, in a kustomization or in the settings of a built-in plugin.
	pathKeys = []string{
		"resources", "bases", "components", "crds", "configurations", "patchesstrategicmerge", "patches",
		"path", "paths", "files", "envs", "env", "targetfilepath",
	}
	pluginKeys = []string{"generators", "transformers", "validators"}
	remote     = regexp.MustCompile(
		`(?i)^(?:[^=\s]*=)?(?:git::|[a-z][a-z0-9+.-]*://|https?:|github\.com[/:]|[a-z][a-z0-9-]*@)`)
)

// stayLocal refuses whatever kustomize would fetch or clone.
func (b *build) stayLocal(path string, t *yamltree.Tree, key string) error {
	plugin := slices.Contains(pluginKeys, key)
	if t.Form == yamltree.String && (plugin || slices.Contains(pathKeys, key)) && remote.MatchString(t.Text) {
		return b.refuse(path, t, fmt.Sprintf("%q is remote, and nothing is fetched", t.Text))
	}
	if t.Form == yamltree.String && plugin {
		// Settings that are inline, or that another kustomization makes, never pass through ReadFile.
		if info, err := os.Stat(filepath.Join(filepath.Dir(path), t.Text)); (err == nil && info.IsDir()) ||
			(err != nil && strings.Contains(t.Text, "http")) {
			return b.refuse(path, t, "plugins are set up only from local files")
		}
	}
	for _, child := range t.Children {
		if t.Form == yamltree.Mapping {
			key = strings.ToLower(child.Key)
		}
		if key == "commonannotations" || key == "annotations" {
			continue
		}
		if err := b.stayLocal(path, child, key); err != nil {
			return err
		}
	}
	return nil
}

func (b *build) refuse(path string, at *yamltree.Tree, why string) error {
	return Problem{
		Source{File: b.shown(path), Line: at.Line},
		fmt.Sprintf("%s; build it first: kustomize build %s | spotchaos COMMAND -f -", why, filepath.Dir(b.path)),
	}
}
