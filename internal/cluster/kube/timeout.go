package kube

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"time"
)

// requestTimeout is not rest.Config.Timeout, which would also cut each watch and leave gaps in a recording.
type requestTimeout struct {
	limit time.Duration
	next  http.RoundTripper
}

// reachesPod matches port-forwards and probes of a Service, which have time limits of their own.
var reachesPod = regexp.MustCompile(`/namespaces/[^/]+/(pods|services)/[^/]+/(portforward|proxy)(/|$)`)

func (t requestTimeout) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t requestTimeout) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Get("watch") == "true" || reachesPod.MatchString(request.URL.Path) {
		return t.next.RoundTrip(request)
	}
	ctx, cancel := context.WithTimeout(request.Context(), t.limit)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
