package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/yamltree"
)

// The kinds that stand for other objects.
var (
	fluxKustomization = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	helmRelease       = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	argoApplication   = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}
)

func isRelease(o object) bool {
	return o.kind.GroupKind() == helmRelease || o.kind.GroupKind() == argoApplication
}

func isNeededToRender(o object) bool {
	return isRelease(o) || strings.HasSuffix(o.kind.Group, ".fluxcd.io") || o.kind.Kind == "ConfigMap"
}

// renderer replaces the objects of Flux and Argo CD with those that they would create.
type renderer struct {
	*loader
	// applied holds the RealPath of each folder that such an object applies. Its files count only through that object.
	applied map[string]bool
}

// maxNesting ends a chain of objects that apply each other.
const maxNesting = 10

func (l *loader) render() (all []heldObject) {
	r := &renderer{loader: l, applied: map[string]bool{}}
	held := l.held
	r.findClusterFolders(held)
	r.markApplied(held)
	held = slices.DeleteFunc(held, r.isApplied)
	l.separateFolders(held)
	all = r.renderAll(held, nil, 0)
	all = slices.DeleteFunc(all, r.isApplied) // An applied folder may have applied others.
	return append(all, r.unusedCharts()...)
}

// isApplied reports whether an object was read from a folder that another object applies.
func (r *renderer) isApplied(o heldObject) bool {
	if o.from == "" {
		return false
	}
	for folder := range r.applied {
		if IsInside(folder, o.from) {
			return true
		}
	}
	return false
}

func (r *renderer) markApplied(objects []heldObject) {
	for _, o := range objects {
		for _, folder := range r.foldersOf(o, objects) {
			if !IsInside(folder, o.source.File) {
				r.applied[RealPath(folder)] = true
			}
		}
	}
}

func (r *renderer) foldersOf(o heldObject, others []heldObject) (folders []string) {
	switch o.kind.GroupKind() {
	case fluxKustomization:
		folders = append(folders, r.fluxFolder(o, others))
	case argoApplication:
		for _, source := range argoSources(o) {
			folders = append(folders, r.findPath(o, source.Str("path")))
		}
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return folder == "" })
}

// renderAll keeps an object that cannot be rendered, so that it counts as not checked. outer holds the objects of the
// levels above, which a release may refer to.
func (r *renderer) renderAll(objects, outer []heldObject, depth int) (all []heldObject) {
	var known []heldObject
	for _, o := range slices.Concat(outer, objects) {
		if isNeededToRender(o.object) {
			known = append(known, o)
		}
	}
	var next, releases []heldObject
	for _, o := range objects {
		switch {
		case r.Environment != "" && o.environment != "" && o.environment != r.Environment:
			all = append(all, o) // It is left out later.
		case o.kind.GroupKind() == helmRelease:
			releases = append(releases, o)
		case o.kind.GroupKind() == fluxKustomization && depth < maxNesting:
			next, all = r.replace(o, next, all, func() ([]object, error) { return r.applyFlux(o, known) })
		case o.kind.GroupKind() == argoApplication && depth < maxNesting:
			o.environment = cmp.Or(o.environment, o.name())
			next, all = r.replace(o, next, all, func() ([]object, error) { return r.applyArgo(o) })
		default:
			all = append(all, o)
		}
	}
	if len(next) > 0 {
		// A HelmRelease waits until the end, because any folder may hold its repository or its values.
		return append(all, r.renderAll(append(next, releases...), known, depth+1)...)
	}
	for _, o := range releases {
		own := o
		own.environment = cmp.Or(o.environment, o.name())
		var made []heldObject
		made, all = r.replace(own, nil, all, func() ([]object, error) { return r.installFlux(o, known) })
		all = append(all, made...)
	}
	return all
}

// replace adds to made what an object creates. If that is not known, it adds the object itself to kept.
func (r *renderer) replace(o heldObject, made, kept []heldObject, render func() ([]object, error)) (_, _ []heldObject) {
	if r.stopped() {
		return made, kept
	}
	objects, err := render()
	if err != nil {
		r.warn(o.source, "%s was not checked: %v", o, err)
		return made, append(kept, o)
	}
	for _, each := range objects {
		made = append(made, heldObject{object: each, environment: o.environment})
	}
	return made, kept
}

// findPath finds a path of the repository that holds an object. It is empty if there is none.
func (r *renderer) findPath(o heldObject, path string) string {
	if !filepath.IsLocal(path) || filepath.Clean(path) == "." || o.source.File == StdinName {
		return ""
	}
	// Outside a git checkout, the top of the repository is not known, so only a few folders are tried.
	const mostLevels = 8
	folder := filepath.Dir(o.source.File)
	for range mostLevels {
		if candidate := filepath.Join(folder, path); isFolder(candidate) {
			return candidate
		}
		_, notTop := os.Stat(filepath.Join(folder, ".git"))
		if folder = filepath.Join(folder, ".."); notTop == nil || filepath.Dir(RealPath(folder)) == RealPath(folder) {
			break
		}
	}
	return ""
}

// readApplied reads a folder as Flux and Argo CD do: its kustomization, or else all its manifests.
func (r *renderer) readApplied(folder string) ([]object, error) {
	r.applied[RealPath(folder)] = true
	own := r.nested()
	own.holdAll, own.bytes = true, r.bytes
	names := konfig.RecognizedKustomizationFileNames()
	if i := slices.IndexFunc(names, func(name string) bool { return linksToFile(filepath.Join(folder, name)) }); i >= 0 {
		own.adopt(own.kustomize(filepath.Join(folder, names[i])))
	} else {
		own.readFolder(folder)
	}
	if r.bytes = own.bytes; len(own.problems) > 0 {
		return nil, own.problems[0]
	}
	return lists.Map(own.held, func(o heldObject) object { return o.object }), nil
}

// unusedCharts renders, with their default values, the charts of a folder that no release uses.
func (r *renderer) unusedCharts() (all []heldObject) {
	for _, chart := range r.charts {
		description, _ := os.ReadFile(filepath.Join(chart, "Chart.yaml")) // Helm reports it if that fails.
		if r.rendered[RealPath(chart)] || (r.ChartDir != "" && IsInside(r.ChartDir, chart)) ||
			libraryChart.Match(description) {
			continue
		}
		name, at := cmp.Or(r.ReleaseName, releaseNameOf(chart)), Source{File: filepath.Join(chart, "values.yaml")}
		values := Release{ValuesFile: at.File}
		if r.ReleaseName == "" {
			values.GuessedName = name
		}
		standIn := heldObject{environment: r.environmentOf(chart)}
		_ = new(loader).eachObject(chart, fmt.Appendf(nil, "apiVersion: helm.sh/v2\nkind: Chart\nmetadata: {name: %q}", name),
			func(o object) { standIn.object = o }) // This text is valid.
		standIn.source = Source{File: chart}
		var made []heldObject
		made, all = r.replace(standIn, nil, all, func() ([]object, error) {
			return r.helm(release{name: name, namespace: "default", chart: chart}, at, values)
		})
		all = append(all, made...)
	}
	return all
}

var libraryChart = regexp.MustCompile(`(?m)^type:\s*"?library`)

// applyPatches applies those fields of spec that a kustomization has too, such as its patches.
func applyPatches(objects []object, spec *yamltree.Tree) ([]object, error) {
	// kustomize keeps the annotations of its own domain when a patch replaces the others.
	const indexAnnotation = konfig.ConfigAnnoDomain + "/spotchaos-index"
	settings := &yamltree.Tree{Form: yamltree.Mapping}
	for _, key := range []string{"patches", "images", "namePrefix", "nameSuffix", "replicas"} {
		// Argo CD gives its images as text. They change nothing that is checked.
		if value := spec.Get(key); value != nil &&
			(key != "images" || len(value.Items()) == 0 || value.Items()[0].Form == yamltree.Mapping) {
			settings.Set(value)
		}
	}
	if len(settings.Children) == 0 || len(objects) == 0 {
		return objects, nil
	}
	if slices.ContainsFunc(settings.Get("patches").Items(), func(patch *yamltree.Tree) bool {
		return patch.Get("path") != nil
	}) {
		return nil, errors.New("a patch names a file, and only inline patches are allowed here")
	}
	var resources []byte
	for i, o := range objects {
		if meta := o.Get("metadata"); meta != nil && meta.Get("annotations").IsNull() {
			meta.Set(&yamltree.Tree{Form: yamltree.Mapping, Key: "annotations"})
		}
		if annotations := o.Get("metadata", "annotations"); annotations != nil {
			annotations.Set(yamltree.NewString(indexAnnotation, strconv.Itoa(i)))
		}
		resources = append(o.AppendJSON(resources), "\n---\n"...)
	}
	settings.Set(&yamltree.Tree{
		Form: yamltree.List, Key: "resources", Children: []*yamltree.Tree{yamltree.NewString("", "all.yaml")},
	})
	files := filesys.MakeFsInMemory()
	err := errors.Join(files.WriteFile("/all.yaml", resources),
		files.WriteFile("/kustomization.yaml", settings.AppendJSON(nil)))
	if err != nil {
		return nil, err
	}
	output, err := runKustomize(files, "/")
	if err != nil {
		return nil, err
	}
	var transformed []object
	err = new(loader).eachObject("", output, func(o object) {
		i, _ := strconv.Atoi(o.Str("metadata", "annotations", indexAnnotation)) // A patch may have changed it.
		patched := objects[min(max(i, 0), len(objects)-1)]
		patched.Tree, patched.kind, patched.built = o.Tree, o.kind, true
		transformed = append(transformed, patched)
	})
	return transformed, err
}
