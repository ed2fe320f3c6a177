package load

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/scenarios"
)

func TestEachFailureGetsItsCause(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/cut":
			panic(http.ErrAbortHandler)
		case "/hang":
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	for address, want := range map[string]record.Cause{
		server.URL: "", server.URL + "/busy": record.BadStatus, server.URL + "/cut": record.Reset,
		server.URL + "/hang": record.Timeout, closed.URL: record.Refused,
	} {
		timeout := time.Minute
		if want == record.Timeout {
			timeout = 10 * time.Millisecond
		}
		sending, stop := context.WithCancel(t.Context())
		var got record.Sample
		Schedule{time.Hour, timeout, Request{URL: address}.Check(nil)}.Run(t.Context(), sending,
			EachSample(func(_ time.Time, sample record.Sample) { got = sample; stop() }))
		if got.Cause != want || (got.Failure == "") != (want == "") {
			t.Errorf("%s: %+v, want the cause %q", address, got, want)
		}
	}
}

func TestAHangingServerDoesNotSlowTheSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sending, stop := context.WithTimeout(t.Context(), 10*time.Second-time.Microsecond)
		defer stop()
		buckets, timeouts := 0, 0
		results := &Buckets{
			Emit: func(_ time.Time, b record.Bucket) { buckets, timeouts = buckets+1, timeouts+b.Failures[0].Count },
		}
		hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		Schedule{2 * time.Millisecond, 2 * time.Second, hang}.Run(t.Context(), sending, results)
		results.Flush()
		if timeouts != 5000 || buckets != 40 {
			t.Errorf("%d timeouts in %d buckets", timeouts, buckets)
		}
	})
}

func TestTheHelperSendsUntilItsConnectionEnds(t *testing.T) {
	var protocol atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		protocol.Store(int32(r.ProtoMajor))
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- ServeAgent(t.Context(), listener) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	stream := Stream{
		ID: 1, Request: Request{URL: server.URL, Protocol: scenarios.HTTP2}, Interval: 20 * time.Millisecond,
		Timeout: time.Minute,
	}
	var reply Reply
	if err := errors.Join(json.NewEncoder(conn).Encode(Command{Start: &stream}),
		json.NewDecoder(conn).Decode(&reply)); err != nil {
		t.Fatal(err)
	}
	if reply.Bucket == nil || len(reply.Bucket.Latencies) == 0 || len(reply.Bucket.Failures) > 0 || protocol.Load() != 2 {
		t.Errorf("%+v, over HTTP/%d", reply.Bucket, protocol.Load())
	}
	_ = conn.Close()
	<-ended
}
