package probe

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/drill/load"
)

// portForwards calls before for each port-forward that is asked for, and then accepts it. Nothing answers in it.
func portForwards(t *testing.T, before func()) *tunnels {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before()
		if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err == nil {
			spdy.NewResponseUpgrader().UpgradeResponse(w, r, httpstream.NoOpNewStreamHandler)
		}
	}))
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL}
	conn := &kube.Connection{Config: config, Client: kubernetes.NewForConfigOrDie(config)}
	return newTunnels(t.Context(), conn, &snapshot.Pod{Meta: snapshot.Meta{Namespace: "shop", Name: "web"}}, 80, defaultInterval)
}

func TestAPortForwardThatOpensTooLateServesTheNextRequest(t *testing.T) {
	var opened atomic.Int32
	request, timeOut := context.WithCancel(t.Context())
	toPod := portForwards(t, func() { opened.Add(1); timeOut() })
	for range 3 {
		if err := toPod.check(load.Request{})(request); !errors.Is(err, errNotSent) {
			t.Errorf("a request that had no port-forward in time gives %v, want %v", err, errNotSent)
		}
	}
	if got := opened.Load(); got != 1 {
		t.Errorf("%d port-forwards were opened, want 1", got)
	}
}

func TestASlowAPIServerIsAskedForFewPortForwards(t *testing.T) {
	const requests, atOnce = 50, 4
	asked, answer, ended := make(chan bool, requests), make(chan bool), make(chan error, requests)
	toPod := portForwards(t, func() { asked <- true; <-answer })
	answerAll := sync.OnceFunc(func() { close(answer) })
	defer answerAll()
	request, timeOut := context.WithCancel(t.Context())
	for range requests {
		go func() { ended <- toPod.check(load.Request{})(request) }()
	}
	for range atOnce {
		<-asked
	}
	timeOut()
	for i := range requests {
		if i == requests-atOnce {
			answerAll()
		}
		select {
		case err := <-ended:
			if !errors.Is(err, errNotSent) {
				t.Errorf("a request that had no port-forward gives %v, want %v", err, errNotSent)
			}
		case <-asked:
			t.Fatalf("more than %d port-forwards were asked for at once", atOnce)
		}
	}
}

func TestAPodGetsItsWholeTimeoutAfterASlowHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, runEnds := range []bool{false, true} {
			began := time.Now()
			request, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			time.Sleep(1500 * time.Millisecond)
			renewed, release := withTimeoutRenewed(request, began)
			want := 3500 * time.Millisecond
			if runEnds {
				cancel()
				want = 1500 * time.Millisecond
			}
			<-renewed.Done()
			if got := time.Since(began); got != want {
				t.Errorf("the request ended after %s, want %s", got, want)
			}
			release()
			cancel()
		}
	})
}

func TestAPodThatHangsFails(t *testing.T) {
	toPod := portForwards(t, func() {})
	tunnel, err := toPod.open()
	if err != nil {
		t.Fatal(err)
	}
	toPod.giveBack(tunnel)
	probe := load.Schedule{Timeout: 300 * time.Millisecond, Check: toPod.check(load.Request{URL: "http://localhost"})}
	if got := probe.Send(t.Context(), time.Now()); got.Unsure || got.Cause != record.Timeout {
		t.Errorf("got %+v, want a timeout", got)
	}
}
