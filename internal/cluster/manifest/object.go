package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/yaml/yamltree"
)

// object is a document, or an item of a List, that has an apiVersion and a kind.
type object struct {
	*yamltree.Tree
	kind   schema.GroupVersionKind
	source Source
	// built is set for kustomize's output, whose own lines are in no file.
	built          bool
	kustomizations []string
	release        *Release
	// isUnknown is set for a workload of which only the name is known.
	isUnknown bool
	// isGenerated is set for an Application that an ApplicationSet makes, and that so has no text of its own.
	isGenerated bool
	// otherRevision is the one from which Flux or Argo CD deploys it, if that is not checked out.
	otherRevision   string
	replicasIgnored bool
	// undeployedFolder is the folder that it was read from, if Flux or Argo CD deploys the repository without that.
	undeployedFolder string
}

func (o object) name() string {
	return cmp.Or(o.Str("metadata", "name"), o.Str("metadata", "generateName"))
}

func (o object) String() string { return strings.TrimSpace(o.kind.Kind + " " + o.name()) }

// at is where one of the object's values stands.
func (o object) at(value *yamltree.Tree) Source {
	source := o.source
	if !o.built && value != nil && value.Line > 0 {
		source.Line = value.Line
	}
	return source
}

// eachObject visits the objects of a text, and returns the error that kept it from reaching the end.
func (l *loader) eachObject(file string, text []byte, visit func(object)) error {
	for node, err := range documents(file, text) {
		if err != nil || l.stopped() {
			return err
		}
		document, err := l.expand(file, node)
		if err != nil {
			return err
		}
		l.unwrap(file, document, schema.GroupVersionKind{}, visit)
	}
	return nil
}

// unwrap finds the objects in a document. The items of a typed list may leave their kind implied.
func (l *loader) unwrap(file string, t *yamltree.Tree, implied schema.GroupVersionKind, visit func(object)) {
	at := Source{File: file, Line: t.Line}
	apiVersion := cmp.Or(t.Str("apiVersion"), implied.GroupVersion().String())
	kind := schema.FromAPIVersionAndKind(apiVersion, cmp.Or(t.Str("kind"), implied.Kind))
	switch element, isList := strings.CutSuffix(kind.Kind, "List"); {
	case t.IsNull():
	case len(t.Items()) > 0 && t.Items()[0].Get("kind") != nil:
		for _, item := range t.Items() {
			l.unwrap(file, item, implied, visit)
		}
	case isList && (element == "" || t.Get("items") != nil):
		if items := t.Get("items"); !items.IsNull() && items.Form != yamltree.List {
			l.fail(at, fmt.Errorf("the items of a %s must be a list", kind.Kind))
		}
		for _, item := range t.Get("items").Items() {
			l.unwrap(file, item, kind.GroupVersion().WithKind(element), visit)
		}
	case kind.Kind != "" && kind.Version != "":
		t.Set(yamltree.NewString("apiVersion", apiVersion))
		t.Set(yamltree.NewString("kind", kind.Kind))
		visit(object{Tree: t, kind: kind, source: at})
	case t.Get("metadata") != nil && (kind.Kind != "" || apiVersion != "" || t.Get("spec") != nil):
		l.fail(at, errors.New("an object needs both a kind and an apiVersion, such as Deployment and apps/v1"))
	default:
		l.warn(at, "skipped: not a Kubernetes object")
	}
}

// add puts an object in the snapshot, if it has a place there.
func (l *loader) add(o object) {
	if o.kind.Group == "spotchaos.io" || o.kind.Group == kustomizeGroup || isHelmTest(o) {
		return
	}
	r, err := l.readerOf(o.kind)
	// The settings of a tool, such as kind or kubeadm, look like an object but are never sent to a cluster.
	if o.Get("metadata") == nil && !isBuiltIn(o.kind.Group) && !r.needsName && !o.isUnknown {
		l.warn(o.source, "skipped: the %s has no metadata, so it is not an object of a cluster", o.kind.Kind)
		return
	}
	l.Objects++
	if o.isUnknown {
		r.reduce = l.reduceUnknown
	}
	if err == nil && o.name() == "" && r.needsName {
		err = errors.New("it needs a metadata.name")
	}
	if name := o.Get("metadata", "name"); !name.IsNull() && name.Form != yamltree.String {
		err = errors.New("metadata.name must be text; quote it")
	}
	if err != nil {
		l.fail(o.source, fmt.Errorf("%s: %w", o, err))
		return
	}
	if r.doubtful {
		l.warn(o.source, "%s has no kind %q that spotchaos knows; check its spelling and capitals",
			o.kind.GroupVersion(), o.kind.Kind)
	}
	uid := l.identify(o, r)
	l.envSources.note(uid, o)
	if target := o.Get("spec", "targetRef"); o.kind.Group == "flagger.app" && o.kind.Kind == "Canary" {
		namespace := cmp.Or(o.Str("metadata", "namespace"), "default")
		l.CanaryTargets.Insert(snapshot.ManifestUID(target.Str("kind"), namespace, target.Str("name")))
	}
	if r.reduce == nil {
		return
	}
	upgrade(o)
	l.encoded = o.AppendJSON(l.encoded[:0])
	change, unknown, err := r.reduce(l.encoded)
	if err == nil {
		err = validate(change)
	}
	if err != nil {
		l.fail(o.source, blame(o, r, err))
		return
	}
	for _, path := range unknown {
		l.warn(o.at(find(o.Tree, path)), "%s: ignoring the unknown field %s", o, path)
	}
	l.Cluster.Apply(change)
	l.Sources[uid] = o.source
	if l.Edited != nil {
		l.Origins[uid] = o.origin()
	}
}

// isHelmTest reports whether the object runs only under `helm test`.
func isHelmTest(o object) bool {
	return strings.HasPrefix(o.Str("metadata", "annotations", "helm.sh/hook"), "test")
}

// identify settles an object's namespace, name and UID, and those by which it refers to others.
// UIDs come from names, so that a dump and a file that name the same object meet.
func (l *loader) identify(o object, r reader) types.UID {
	meta, name := o.Get("metadata"), o.name()
	namespace := o.Str("metadata", "namespace")
	switch {
	case r.scope == clusterWide:
		namespace = ""
	case r.scope == namespaced && namespace == "":
		namespace = "default"
	}
	if given := meta.Get("namespace"); given.IsNull() || given.Form == yamltree.String {
		meta.Set(yamltree.NewString("namespace", namespace))
	}
	uid := uidOf(o.kind.GroupKind(), namespace, name)
	if meta.Str("name") == "" {
		uid += types.UID(fmt.Sprint("#", l.Objects))
	}
	// Environments that share a set may each have their own copy of a Namespace, for example.
	if first, twice := l.named[uid]; twice && first.Environment == o.source.Environment {
		l.warn(o.source, "%s is also defined at %s; this definition is used", o, first)
	}
	l.named[uid] = o.source
	meta.Set(yamltree.NewString("name", name))
	meta.Set(yamltree.NewString("uid", string(uid)))

	references := meta.Get("ownerReferences").Items()
	for _, endpoint := range o.Get("endpoints").Items() {
		references = append(references, endpoint.Get("targetRef"))
	}
	for _, ref := range references {
		kind := schema.FromAPIVersionAndKind(ref.Str("apiVersion"), ref.Str("kind")).GroupKind()
		ref.Set(yamltree.NewString("uid", string(uidOf(kind, namespace, ref.Str("name")))))
	}
	return uid
}

func uidOf(kind schema.GroupKind, namespace, name string) types.UID {
	if _, known := snapshot.CustomKindOf(kind); known || isBuiltIn(kind.Group) {
		return snapshot.ManifestUID(kind.Kind, namespace, name)
	}
	return snapshot.ManifestUID(kind.String(), namespace, name)
}

// validate refuses what the API server would, where reading on would give a wrong answer.
func validate(change snapshot.Change) error {
	var spec *snapshot.Spec
	switch w := change.Workload; {
	case w != nil && w.Replicas != nil && *w.Replicas < 0:
		return errors.New("its number of replicas is negative")
	case w != nil && w.Template != nil:
		spec = w.Template.Spec.Spec
	case change.Pod != nil:
		spec = change.Pod.Spec.Spec
	default:
		return nil
	}
	if len(spec.Containers) == 0 {
		return errors.New("its pod has no containers; if this is a patch, read the kustomization that uses it")
	}
	amounts := []corev1.ResourceList{spec.Overhead, ptr.Deref(spec.Resources, corev1.ResourceRequirements{}).Requests}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		amounts = append(amounts, c.Resources.Requests, c.Resources.Limits)
	}
	for _, list := range amounts {
		for name, amount := range list {
			if amount.Sign() < 0 {
				return fmt.Errorf("its pod asks for %s of %s; an amount cannot be negative", &amount, name)
			}
		}
	}
	return nil
}
