package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spotchaos/spotchaos/internal/yamltree"
)

// findClusterFolders makes an environment of each folder that holds the first Flux Kustomizations of a cluster.
func (r *renderer) findClusterFolders(objects []heldObject) {
	r.markApplied(objects)
	folders := sets.New[string]()
	for _, o := range objects {
		if o.kind.GroupKind() != fluxKustomization || r.isApplied(o) {
			continue
		}
		// The Kustomization that Flux's bootstrap writes applies its own cluster folder.
		if folder := r.fluxFolder(o, objects); folder != "" && IsInside(folder, o.source.File) {
			folders.Insert(folder)
		} else if folder != "" {
			folders.Insert(filepath.Dir(o.from))
		}
	}
	for _, folder := range slices.Backward(sets.List(folders)) {
		for i, o := range objects {
			if IsInside(folder, o.from) {
				objects[i].environment = r.environmentOf(folder)
			}
		}
	}
}

// referent finds the object that another refers to, in the same environment.
func referent(from heldObject, known []heldObject, kind string, ref *yamltree.Tree) *yamltree.Tree {
	namespace := cmp.Or(ref.Str("namespace"), from.Str("metadata", "namespace"))
	for _, o := range known {
		sameEnvironment := o.environment == from.environment || o.environment == ""
		if o.kind.Kind == kind && o.name() == ref.Str("name") && o.Str("metadata", "namespace") == namespace &&
			sameEnvironment {
			return o.Tree
		}
	}
	return nil
}

// fluxFolder is the folder that a Flux Kustomization applies. It is empty if that is not in this repository.
func (r *renderer) fluxFolder(o heldObject, known []heldObject) string {
	folder, source := path.Clean(strings.TrimPrefix(o.Str("spec", "path"), "/")), o.Get("spec", "sourceRef")
	if source.Str("kind") != "ExternalArtifact" {
		return r.findPath(o, folder)
	}
	// An ArtifactGenerator copies folders of the repository into an artifact:
	// https://fluxcd.io/flux/components/source/artifactgenerators/
	for _, generator := range known {
		if generator.kind.Kind != "ArtifactGenerator" || filepath.Dir(generator.source.File) != filepath.Dir(o.source.File) {
			continue
		}
		for _, artifact := range generator.Get("spec", "artifacts").Items() {
			for _, copied := range artifact.Get("copy").Items() {
				_, from, _ := strings.Cut(strings.TrimSuffix(copied.Str("from"), "**"), "/")
				rest, holds := strings.CutPrefix(folder+"/", strings.TrimPrefix(copied.Str("to"), "@artifact/"))
				if found := r.findPath(o, path.Join(from, rest)); holds &&
					artifact.Str("name") == source.Str("name") && found != "" {
					return found
				}
			}
		}
	}
	return ""
}

// applyFlux gives the objects of a Flux Kustomization.
func (r *renderer) applyFlux(o heldObject, known []heldObject) ([]object, error) {
	folder, spec := r.fluxFolder(o, known), o.Get("spec")
	switch {
	case folder == "":
		return nil, fmt.Errorf("its path %q is not in this repository", spec.Str("path"))
	case IsInside(folder, o.source.File):
		return nil, nil // Its own folder has been read already.
	case len(spec.Get("components").Items()) > 0:
		return nil, errors.New("its components cannot be applied; list them in the folder's kustomization instead")
	}
	objects, err := r.readApplied(folder)
	if err != nil {
		return nil, err
	}
	for _, each := range objects {
		if namespace := spec.Str("targetNamespace"); namespace != "" && each.Get("metadata") != nil {
			each.Get("metadata").Set(yamltree.NewString("namespace", namespace))
		}
	}
	if objects, err = applyPatches(objects, spec); err == nil && spec.Get("postBuild") != nil {
		variables := variablesOf(o, known)
		for _, each := range objects {
			substitute(each.Tree, variables)
		}
	}
	return objects, err
}

// variablesOf leaves out the variables that come from Secrets.
func variablesOf(o heldObject, known []heldObject) map[string]string {
	var tables []*yamltree.Tree
	for _, ref := range o.Get("spec", "postBuild", "substituteFrom").Items() {
		if ref.Str("kind") == "ConfigMap" {
			tables = append(tables, referent(o, known, "ConfigMap", ref).Get("data"))
		}
	}
	variables := map[string]string{}
	for _, table := range append(tables, o.Get("spec", "postBuild", "substitute")) {
		if table != nil {
			for _, variable := range table.Children {
				variables[variable.Key] = variable.Text
			}
		}
	}
	return variables
}

var (
	fluxVariable = regexp.MustCompile(`\$\{(\w+)(?::?[=-]([^}]*))?\}`)
	wholeNumber  = regexp.MustCompile(`^(?:0|[1-9]\d{0,8})$`)
)

// substitute fills in ${NAME} and ${NAME:=default}. An unknown variable stays as it is.
func substitute(t *yamltree.Tree, variables map[string]string) {
	for _, child := range t.Children {
		substitute(child, variables)
	}
	if t.Form != yamltree.String || !fluxVariable.MatchString(t.Text) {
		return
	}
	t.Text = fluxVariable.ReplaceAllStringFunc(t.Text, func(use string) string {
		parts := fluxVariable.FindStringSubmatch(use)
		return cmp.Or(variables[parts[1]], parts[2], use)
	})
	// Flux substitutes in the text, so a number becomes a number. The value of an environment variable must stay text.
	if t.Key != "value" && (wholeNumber.MatchString(t.Text) || t.Text == "true" || t.Text == "false") {
		t.Form = yamltree.Literal
	}
}

// installFlux gives the objects of a HelmRelease. Their findings point at the HelmRelease, which has their values.
func (r *renderer) installFlux(o heldObject, known []heldObject) ([]object, error) {
	spec := o.Get("spec")
	target := spec.Str("targetNamespace")
	rel := release{
		name:      cmp.Or(spec.Str("releaseName"), strings.TrimPrefix(target+"-"+o.name(), "-")),
		namespace: cmp.Or(target, o.Str("metadata", "namespace"), "default"),
	}
	if err := r.locateFluxChart(&rel, o, known); err != nil {
		return nil, err
	}
	for _, ref := range spec.Get("valuesFrom").Items() {
		data := referent(o, known, "ConfigMap", ref).Get("data", cmp.Or(ref.Str("valuesKey"), "values.yaml"))
		switch {
		case ref.Str("kind") != "ConfigMap":
			r.warn(o.source, "%s is checked without the values of the Secret %s, which is never read", o, ref.Str("name"))
		case data == nil && ref.Get("optional") == nil:
			return nil, fmt.Errorf("its values in the ConfigMap %s are not in the input", ref.Str("name"))
		case data != nil && ref.Str("targetPath") != "":
			rel.settings = append(rel.settings, ref.Str("targetPath")+"="+data.Text)
		case data != nil:
			rel.values = append(rel.values, []byte(data.Text))
		}
	}
	if values := spec.Get("values"); !values.IsNull() {
		rel.values = append(rel.values, values.AppendJSON(nil))
	}
	objects, err := r.helm(rel, o.source, Release{Owner: o.origin(), ValuesKeys: []string{"spec", "values"}})
	for _, postRenderer := range spec.Get("postRenderers").Items() {
		if err == nil {
			objects, err = applyPatches(objects, postRenderer.Get("kustomize"))
		}
	}
	return objects, err
}

func (r *renderer) locateFluxChart(rel *release, o heldObject, known []heldObject) error {
	if ref := o.Get("spec", "chartRef"); ref != nil {
		source := referent(o, known, ref.Str("kind"), ref).Get("spec")
		repository, name := path.Split(cmp.Or(source.Str("url"), ref.Str("name")))
		rel.version = cmp.Or(source.Str("ref", "semver"), source.Str("ref", "tag"))
		return r.locateChart(rel, name, repository)
	}
	chart := o.Get("spec", "chart", "spec")
	ref := chart.Get("sourceRef")
	if local := r.findPath(o, chart.Str("chart")); ref.Str("kind") == "GitRepository" && local != "" && isChart(local) {
		rel.chart = local
		for _, file := range chart.Get("valuesFiles").Items() {
			rel.valuesFiles = append(rel.valuesFiles, filepath.Join(r.findPath(o, path.Dir(file.Text)), path.Base(file.Text)))
		}
		return nil
	}
	rel.version = chart.Str("version")
	return r.locateChart(rel, chart.Str("chart"), referent(o, known, "HelmRepository", ref).Str("spec", "url"))
}
