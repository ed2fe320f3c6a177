package replay

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// The protobuf decoder of package snapshot is worth its code only while it is a quarter faster than the generated one.
func BenchmarkReadPodList(b *testing.B) {
	fleet, pods := NewFleet(100), &corev1.PodList{}
	for service := 0; len(pods.Items) < 500; service++ {
		for _, pod := range fleet.replicasOf(service) {
			pods.Items = append(pods.Items, *pod)
		}
	}
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	codec := scheme.Codecs.CodecForVersions(info.Serializer, info.Serializer, corev1.SchemeGroupVersion,
		corev1.SchemeGroupVersion)
	page := []byte(runtime.EncodeOrDie(codec, pods))

	b.Run("spotchaos", func(b *testing.B) {
		reader := snapshot.ListReader{Reducer: &snapshot.Reducer{}, Scheme: scheme.Scheme, Reduced: func(snapshot.Change) {}}
		for b.Loop() {
			if err := reader.Read(page, func(metav1.ListMeta) {}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("generated", func(b *testing.B) {
		var reducer snapshot.Reducer
		for b.Loop() {
			list, err := runtime.Decode(codec, page)
			if err != nil {
				b.Fatal(err)
			}
			for i := range pods.Items {
				reducer.Reduce(&list.(*corev1.PodList).Items[i])
			}
		}
	})
}
