package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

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
	// read holds the objects of each file that was read, by RealPath.
	read map[string][]object
	// kustomizations lists those that were read, in order.
	kustomizations []string
	// component is set for a kustomization that only adds to others.
	component bool
	output    []byte
	err       error
}

func (l *loader) kustomize(path string) *build {
	// A base is read once for each overlay, so a build has limits of its own. What it makes counts towards ours.
	b := &build{FileSystem: filesys.MakeFsOnDisk(), loader: l.nested(), path: path, read: map[string][]object{}}
	output, err := runKustomize(b, RealPath(filepath.Dir(path)))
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
			o.source, o.built, o.kustomizations = b.origin(o), true, b.kustomizations
			l.hold(heldObject{object: o, from: b.path, environment: l.environmentOf(filepath.Dir(b.path))})
		})
	}
	if b.err != nil {
		l.fail(Source{File: b.path}, b.err)
	}
}

// origin finds the object from which kustomize made this one, perhaps with a prefix and a suffix to its name.
func (b *build) origin(made object) Source {
	var origin struct{ Path string }
	source, longest := Source{File: b.path, Line: 1}, -1
	if yaml.Unmarshal([]byte(made.Str("metadata", "annotations", "config.kubernetes.io/origin")), &origin) != nil {
		return source
	}
	for _, o := range b.read[RealPath(filepath.Join(filepath.Dir(b.path), origin.Path))] {
		if name := o.name(); o.kind.Kind == made.kind.Kind && len(name) > longest && strings.Contains(made.name(), name) {
			source, longest = o.source, len(name)
		}
	}
	return source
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
	b.read[path] = nil
	for node, err := range documents(file, text) {
		if err != nil && !isKustomization(path) {
			break // it may be data for a ConfigMap; if not, kustomize says so
		}
		if err != nil {
			return nil, err
		}
		document, err := b.loader.expand(file, node)
		if problem := (Problem{}); errors.As(err, &problem) &&
			(b.loader.stopped() || problem.Message == yamltree.ErrTooDeep.Error() || isKustomization(path)) {
			return nil, err
		}
		if err != nil {
			continue
		}
		if isKustomization(path) {
			return b.vetKustomization(path, document)
		}
		b.loader.unwrap(file, document, object{}.kind, func(o object) {
			b.read[path] = append(b.read[path], o)
			if o.Str("apiVersion") == konfig.BuiltinPluginApiVersion {
				err = cmp.Or(err, b.stayLocal(path, o.Tree, ""))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return text, nil
}

func (b *build) vetKustomization(path string, document *yamltree.Tree) ([]byte, error) {
	b.kustomizations = append(b.kustomizations, b.shown(path))
	if path == RealPath(b.path) {
		b.component = document.Str("kind") == types.ComponentKind
		document.Set(&yamltree.Tree{
			Form: yamltree.List, Key: "buildMetadata",
			Children: []*yamltree.Tree{yamltree.NewString("", types.OriginAnnotations)},
		})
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
