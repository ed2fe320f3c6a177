package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// Decoding is most of the cost of reading a large cluster, and most of what is decoded is thrown away.
// So a list is read item by item, past the fields that no reducer reads, and the replicas' one spec is decoded once.
// BenchmarkReadPodList in test/bench/internal/replay compares that with the generated decoder.
// The numbers are those of k8s.io/api's generated.proto, which never change.

// cuts names the fields to leave out of a message: a field with no cuts of its own goes whole.
type cuts map[protowire.Number]cuts

var (
	metadataCuts = cuts{17: nil} // managedFields
	// generateName, resourceVersion, managedFields, and what sharedMeta reads
	podMetadataCuts = cuts{2: nil, 6: nil, 17: nil, labelsField: nil, annotationsField: nil, ownersField: nil}
	// image, imageID, containerID, allocatedResources, resources, volumeMounts and user
	containerStatusCuts = cuts{6: nil, 7: nil, 8: nil, 10: nil, 11: nil, 12: nil, 13: nil}
	// hostIP, podIP, startTime, qosClass, podIPs and hostIPs
	podStatusCuts = cuts{5: nil, 6: nil, 7: nil, 9: nil, 12: nil, 16: nil, 8: containerStatusCuts, 10: containerStatusCuts}
	// addresses, nodeName, zone, hints, and the kind, namespace and name of the targetRef
	endpointCuts = cuts{1: nil, 6: nil, 7: nil, 8: nil, 4: {1: nil, 2: nil, 3: nil}}

	objectCuts     = cuts{metadataField: metadataCuts}
	nodeCuts       = cuts{metadataField: metadataCuts, 3: {8: nil}} // status.images
	sliceCuts      = cuts{metadataField: metadataCuts, 2: endpointCuts}
	podCuts        = cuts{metadataField: podMetadataCuts, specField: nil, 3: podStatusCuts}
	deploymentCuts = cuts{metadataField: metadataCuts, specField: {templateField: {specField: nil}}}
)

const (
	metadataField, specField                   = 1, 2
	labelsField, annotationsField, ownersField = 11, 12, 13
	templateField                              = 3 // of a Deployment's or a ReplicaSet's spec
	activeDeadlineField, nodeNameField         = 5, 10
)

var errMalformed = errors.New("malformed protobuf")

// eachField gives visit each field whole, and the content of one that is delimited.
func eachField(message []byte, visit func(number protowire.Number, field, content []byte) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return errMalformed
		}
		var content []byte
		if kind == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(message[protowire.SizeTag(number):size])
		}
		if err := visit(number, message[:size], content); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

// fieldAt is the content of a field in nested messages, or nil.
func fieldAt(message []byte, path ...protowire.Number) []byte {
	for _, wanted := range path {
		outer := message
		message = nil
		// Decoding, which comes first, has refused a malformed message.
		_ = eachField(outer, func(number protowire.Number, _, content []byte) error {
			if number == wanted {
				message = content
			}
			return nil
		})
	}
	return message
}

// appendCut appends a message without some of its fields.
func appendCut(to, message []byte, c cuts) ([]byte, error) {
	err := eachField(message, func(number protowire.Number, field, content []byte) (err error) {
		switch inner, cut := c[number]; {
		case !cut:
			to = append(to, field...)
		case inner != nil:
			to = protowire.AppendTag(to, number, protowire.BytesType)
			start := len(to)
			to, err = appendCut(to, content, inner)
			var size [binary.MaxVarintLen64]byte
			to = slices.Insert(to, start, protowire.AppendVarint(size[:0], uint64(len(to)-start))...)
		}
		return err
	})
	return to, err
}

// ListReader reads the pages of one list. It is not safe for concurrent use.
type ListReader struct {
	Reducer *Reducer
	Scheme  *runtime.Scheme
	// Reduced gets each object of a kind that a snapshot holds, and Other the rest.
	Reduced func(Change)
	Other   func(runtime.Object)

	// The keys of specs and metas are encoded bytes. Replicas are listed side by side, so both last for only a page.
	specs map[string]SpecRef
	metas map[string]Meta
	// These are filled again for each item.
	scratch    []byte
	pod        corev1.Pod
	deployment appsv1.Deployment
	replicaSet appsv1.ReplicaSet
	slice      discoveryv1.EndpointSlice
}

// Read takes a page as the API server sent it, and keeps no part of it. It calls found before it reads the items, so
// that the next page can be fetched meanwhile.
func (l *ListReader) Read(page []byte, found func(position metav1.ListMeta)) error {
	envelope, isProtobuf := bytes.CutPrefix(page, []byte("k8s\x00"))
	if !isProtobuf {
		return l.readWhole(page, found)
	}
	l.specs, l.metas = map[string]SpecRef{}, map[string]Meta{}
	var listType runtime.TypeMeta
	return eachField(envelope, func(number protowire.Number, _, content []byte) error {
		switch number {
		case 1:
			return listType.Unmarshal(content)
		case 2:
			itemKind := schema.FromAPIVersionAndKind(listType.APIVersion, strings.TrimSuffix(listType.Kind, "List"))
			return eachField(content, func(number protowire.Number, _, content []byte) error {
				if number != 1 {
					return l.readItem(itemKind, content)
				}
				var position metav1.ListMeta
				err := position.Unmarshal(content)
				found(position)
				return err
			})
		}
		return nil
	})
}

func (l *ListReader) readWhole(page []byte, found func(metav1.ListMeta)) error {
	list, _, err := serializer.NewCodecFactory(l.Scheme).UniversalDeserializer().Decode(page, nil, nil)
	if err != nil {
		return err
	}
	position, err := meta.ListAccessor(list)
	if err != nil {
		return err
	}
	found(metav1.ListMeta{ResourceVersion: position.GetResourceVersion(), Continue: position.GetContinue()})
	return meta.EachListItem(list, l.reduce)
}

func (l *ListReader) reduce(object runtime.Object) error {
	if change, ok := l.Reducer.Reduce(object); ok {
		l.Reduced(change)
	} else {
		l.Other(object)
	}
	return nil
}

type decodable interface {
	runtime.Object
	Reset()
	Unmarshal([]byte) error
}

func (l *ListReader) decode(into decodable, item []byte, c cuts) (err error) {
	if l.scratch, err = appendCut(l.scratch[:0], item, c); err != nil {
		return err
	}
	return into.Unmarshal(l.scratch)
}

func (l *ListReader) readItem(kind schema.GroupVersionKind, item []byte) error {
	c := objectCuts
	switch kind.Kind {
	case KindPod:
		return l.readPod(item)
	case KindDeployment:
		return readWorkload(l, &l.deployment, item, l.Reducer.deployment)
	case KindReplicaSet:
		return readWorkload(l, &l.replicaSet, item, l.Reducer.replicaSet)
	case "EndpointSlice":
		l.slice = discoveryv1.EndpointSlice{Endpoints: l.slice.Endpoints[:0]}
		return l.readInto(&l.slice, item, sliceCuts)
	case "Node":
		c = nodeCuts
	}
	object, err := l.Scheme.New(kind)
	if err != nil {
		return err
	}
	into, ok := object.(decodable)
	if !ok {
		return fmt.Errorf("a %s cannot be read from protobuf", kind.Kind)
	}
	return l.readInto(into, item, c)
}

func (l *ListReader) readInto(into decodable, item []byte, c cuts) error {
	if err := l.decode(into, item, c); err != nil {
		return err
	}
	return l.reduce(into)
}

// readWorkload decodes a template's spec once for a Deployment and its ReplicaSet, and never that of an old ReplicaSet.
func readWorkload[T decodable](
	l *ListReader, into T, item []byte, reduce func(T, templateReducer) *Workload,
) (err error) {
	into.Reset()
	if err := l.decode(into, item, deploymentCuts); err != nil {
		return err
	}
	workload := reduce(into, l.Reducer.templateWithoutSpec)
	if template := workload.Template; template != nil {
		encoded := fieldAt(item, specField, templateField, specField)
		template.Node = string(fieldAt(encoded, nodeNameField))
		template.Spec.Spec = l.Reducer.templates.share(sha256.Sum256(encoded), func() *Spec {
			var spec corev1.PodSpec
			if err = spec.Unmarshal(encoded); err != nil {
				return nil
			}
			return l.Reducer.Spec(&spec).Spec
		})
	}
	if err == nil {
		l.Reduced(Change{Workload: workload})
	}
	return err
}

func (l *ListReader) readPod(item []byte) error {
	status := &l.pod.Status // its slices are copied from, and so can be filled again
	l.pod = corev1.Pod{Status: corev1.PodStatus{
		Conditions: status.Conditions[:0], ContainerStatuses: status.ContainerStatuses[:0],
		InitContainerStatuses: status.InitContainerStatuses[:0],
	}}
	if err := l.decode(&l.pod, item, podCuts); err != nil {
		return err
	}
	meta, err := l.sharedMeta(fieldAt(item, metadataField))
	if err != nil {
		return err
	}
	// The first byte is for whether the pod is an agent, whose spec is reduced differently.
	shared := append(l.scratch[:0], 0)
	if err := eachField(fieldAt(item, specField), func(number protowire.Number, field, _ []byte) error {
		if number == nodeNameField || number == activeDeadlineField {
			return l.pod.Spec.Unmarshal(field)
		}
		shared = append(shared, field...)
		return nil
	}); err != nil {
		return err
	}
	l.scratch = shared
	blankTokenNames(shared)
	pod := l.Reducer.podWithoutSpec(&l.pod)
	pod.Labels, pod.Annotations, pod.Owner = meta.Labels, meta.Annotations, meta.Owner
	if pod.NodeAgent() {
		shared[0] = 1
	}
	if pod.Spec = l.specs[string(shared)]; pod.Spec.Spec == nil {
		var spec corev1.PodSpec
		if err := spec.Unmarshal(shared[1:]); err != nil {
			return err
		}
		pod.Spec = l.Reducer.specOf(pod, spec)
		l.specs[string(shared)] = pod.Spec
	}
	l.Reduced(Change{Pod: pod})
	return nil
}

// sharedMeta reads the labels, annotations and owner, which replicas have in common.
func (l *ListReader) sharedMeta(metadata []byte) (Meta, error) {
	const keyField = 1
	shared := l.scratch[:0]
	err := eachField(metadata, func(number protowire.Number, field, content []byte) error {
		if number == labelsField || number == ownersField ||
			(number == annotationsField && isAllowedAnnotation(string(fieldAt(content, keyField)))) {
			shared = append(shared, field...)
		}
		return nil
	})
	l.scratch = shared
	meta, known := l.metas[string(shared)]
	if !known && err == nil {
		var decoded metav1.ObjectMeta
		err = decoded.Unmarshal(shared)
		meta = l.Reducer.Meta(&decoded)
		l.metas[string(shared)] = meta
	}
	return meta, err
}

// tokenName begins the name that admission gives to each pod's token volume, with the length that protobuf puts
// before it.
var tokenName = []byte("\x15kube-api-access-")

// blankTokenNames overwrites the five random letters that are all that tells replicas apart. No snapshot keeps that
// volume.
func blankTokenNames(spec []byte) {
	for found := true; found; {
		if _, spec, found = bytes.Cut(spec, tokenName); found {
			copy(spec, "token")
		}
	}
}
