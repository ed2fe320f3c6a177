package observe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

const (
	// Each page costs a round trip, and is in memory whole.
	pageSize, distantPageSize = 1000, 4000
	// A resumed watch has caught up once it has been quiet for replayQuiet, or after replayLimit.
	replayQuiet = 100 * time.Millisecond
	replayLimit = 2 * time.Second
	pageTimeout = time.Minute
)

// stream follows one resource.
type stream struct {
	*Observer
	Resource
	// version is where to resume. It is empty when only a new list will do.
	version string
	// heard is the last proof that the watch worked. A break shows late, or not at all.
	heard time.Time
	// applied holds the objects that the cluster has from this stream, except for pods. See known.
	applied   sets.Set[types.UID]
	hasListed bool
	// broken is set from the loss of the watch until the next has caught up, and missed says at what cost.
	broken bool
	missed record.Missed
}

func newStream(o *Observer, resource Resource) *stream {
	return &stream{Observer: o, Resource: resource, applied: sets.New[types.UID]()}
}

func (s *stream) apply(at time.Time, change snapshot.Change) {
	if change.Gone {
		s.applied.Delete(change.UID())
	} else if change.Pod == nil {
		s.applied.Insert(change.UID())
	}
	s.Observer.apply(at, change)
}

// known lists the objects that the cluster has from this stream. All its pods are from one stream, and a second
// set of them would be large.
func (s *stream) known() (uids sets.Set[types.UID]) {
	if s.GroupVersionResource != pods.GroupVersionResource {
		return s.applied.Clone()
	}
	s.locked(func() { uids = sets.KeySet(s.cluster.Pods) })
	return uids
}

func (s *stream) request(options *metav1.ListOptions) *rest.Request {
	client := s.conn.Watcher
	byGroup := map[string]rest.Interface{
		"": client.CoreV1().RESTClient(), "apps": client.AppsV1().RESTClient(), "batch": client.BatchV1().RESTClient(),
		"policy": client.PolicyV1().RESTClient(), "autoscaling": client.AutoscalingV2().RESTClient(),
		"discovery.k8s.io": client.DiscoveryV1().RESTClient(), "coordination.k8s.io": client.CoordinationV1().RESTClient(),
		"admissionregistration.k8s.io": client.AdmissionregistrationV1().RESTClient(),
	}
	return byGroup[s.Group].Get().NamespaceIfScoped(s.Namespace, s.Namespace != "").Resource(s.Resource.Resource).
		VersionedParams(options, scheme.ParameterCodec)
}

// list reads page by page, so that only two pages of whole objects are ever in memory.
func (s *stream) list(ctx context.Context) error {
	options := metav1.ListOptions{Limit: pageSize}
	if s.conn.Distant() {
		options.Limit = distantPageSize
	}
	options.Limit = cmp.Or(s.pageSize, options.Limit)
	if s.Resource == Events {
		options.Limit = 1 // past events are of no use; this only finds where to watch from
	}
	var changes []snapshot.Change
	reader := snapshot.ListReader{
		Reducer: &s.reducer, Scheme: scheme.Scheme,
		Reduced: func(change snapshot.Change) {
			if !s.hasListed {
				s.apply(time.Now(), change) // nobody follows the first list, so it need not wait for one stamp
			} else {
				changes = append(changes, change)
			}
		},
		Other: func(object runtime.Object) {
			if lease, ok := object.(*coordinationv1.Lease); ok && lease.Spec.RenewTime != nil {
				s.beat(lease, time.Now().Add(min(lease.Spec.RenewTime.Sub(s.conn.ServerNow()), 0)))
			}
		},
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	page, next, fetched := new(bytes.Buffer), new(bytes.Buffer), make(chan error, 1)
	fetchNext := func(options metav1.ListOptions, into *bytes.Buffer) { fetched <- s.fetch(ctx, &options, into) }
	go fetchNext(options, next)
	var version string
	for more := true; more; {
		if err := <-fetched; err != nil {
			return err
		}
		page, next, more = next, page, false
		if err := reader.Read(page.Bytes(), func(position metav1.ListMeta) {
			version, options.Continue = position.ResourceVersion, position.Continue
			if more = options.Continue != "" && s.Resource != Events; more {
				go fetchNext(options, next)
			}
		}); err != nil {
			return err
		}
	}
	at := time.Now()
	if s.hasListed {
		s.replace(at, changes)
	}
	s.version, s.hasListed, s.heard = version, true, at
	return nil
}

func (s *stream) fetch(ctx context.Context, options *metav1.ListOptions, into *bytes.Buffer) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	body, err := s.request(options).Timeout(pageTimeout).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	into.Reset()
	_, err = into.ReadFrom(body)
	return err
}

// replace gives all that a list found one stamp: the order in which it happened is not known.
func (s *stream) replace(at time.Time, changes []snapshot.Change) {
	gone := s.known()
	for _, change := range changes {
		gone.Delete(change.UID())
	}
	for uid := range gone {
		var removal snapshot.Change
		s.locked(func() { removal = s.cluster.Removal(uid) })
		s.apply(at, removal)
	}
	for _, change := range changes {
		s.apply(at, change)
	}
}

func (s *stream) follow(ctx context.Context) {
	fresh := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 2 * time.Second}
	for pause := fresh; ; {
		began := time.Now()
		err := s.resume(ctx)
		if ctx.Err() != nil {
			return
		}
		s.startGap(ctx, err)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
			apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			s.version = ""
		}
		if time.Since(began) > fresh.Cap {
			pause = fresh // it worked for a while, as a watch does until the server ends it
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause.Step()):
		}
	}
}

// resume watches until the watch breaks.
func (s *stream) resume(ctx context.Context) error {
	if s.version == "" {
		if err := s.list(ctx); err != nil {
			return err
		}
		s.missed = record.Lost
	}
	watcher, err := s.request(&metav1.ListOptions{Watch: true, ResourceVersion: s.version, AllowWatchBookmarks: true}).
		MaxRetries(0).Watch(ctx)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	resumed := time.Now()
	caughtUp := time.NewTimer(replayQuiet)
	defer caughtUp.Stop()
	for replayed := resumed; ; {
		select {
		case <-caughtUp.C:
			s.endGap(replayed)
		case event, open := <-watcher.ResultChan():
			at := time.Now()
			if !open {
				return errors.New("the watch ended")
			}
			if err := s.receive(at, event); err != nil {
				return err
			}
			if s.broken && event.Type != watch.Bookmark {
				replayed = at
				if s.missed == "" {
					s.missed = record.Late
				}
				caughtUp.Reset(min(replayQuiet, replayLimit-at.Sub(resumed)))
			}
		}
	}
}

func (s *stream) receive(at time.Time, event watch.Event) error {
	if event.Type == watch.Error {
		return apierrors.FromObject(event.Object)
	}
	object, err := meta.Accessor(event.Object)
	if err != nil {
		return err
	}
	s.version = object.GetResourceVersion()
	s.heard = at
	if event.Type == watch.Bookmark {
		return nil
	}
	gone := event.Type == watch.Deleted
	switch o := event.Object.(type) {
	case *corev1.Event:
		if reduced := snapshot.ReduceEvent(o); reduced != nil && !gone {
			s.locked(func() { s.sink(at, record.Entry{Event: reduced}) })
		}
	case *coordinationv1.Lease:
		if !gone {
			s.beat(o, at)
		}
	default:
		if change, ok := s.reducer.Reduce(o); ok {
			change.Gone = gone
			s.apply(at, change)
		}
	}
	return nil
}

func (s *stream) startGap(ctx context.Context, cause error) {
	if s.broken || s.Feature != "" {
		return
	}
	s.broken, s.missed = true, ""
	zerolog.Ctx(ctx).Debug().Err(cause).Str("resource", s.Resource.Resource).Msg("lost a watch")
	s.locked(func() {
		now := time.Now()
		s.blindSince[s.watch()] = s.heard
		s.sink(now, record.Entry{WatchGapStart: &record.WatchGapStart{Watch: s.watch(), Ago: now.Sub(s.heard)}})
	})
}

func (s *stream) endGap(at time.Time) {
	if !s.broken {
		return
	}
	s.broken = false
	s.locked(func() {
		delete(s.blindSince, s.watch())
		s.sink(at, record.Entry{WatchGapEnd: &record.WatchGapEnd{Watch: s.watch(), Missed: s.missed}})
	})
}
