package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/drill/shell"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/scenarios"
)

func newTarget(ctx context.Context, conn *kube.Connection, p scenarios.Probe) (t *target, err error) {
	t = &target{
		Probe: record.Probe{Label: withoutSecrets(p.URL), Interval: requestInterval}, timeout: p.Timeout.Or(defaultTimeout),
	}
	switch service, isService := p.Service(); {
	case len(p.Command) > 0:
		t.Label, t.Interval, t.check = "command "+filepath.Base(p.Command[0]), queryInterval, command(p.Command)
	case p.PromQL != nil:
		t.Label, t.Interval = "promql "+p.PromQL.Query, queryInterval
		t.check, err = promQL(p.PromQL, true)
	case isService:
		t.ViaAPIServer = true
		t.check, err = throughAPIServer(ctx, conn, service, p)
	case strings.HasPrefix(p.URL, "tcp:"):
		t.check, err = connect(p.URL)
	default:
		t.check, err = get(p)
	}
	t.Label, t.Interval = cmp.Or(p.Name, t.Label), p.Interval.Or(t.Interval)
	return t, err
}

func withoutSecrets(address string) string {
	address, _, _ = strings.Cut(address, "?")
	if u, err := url.Parse(address); err == nil {
		u.User, u.Fragment = nil, ""
		return u.String()
	}
	return address
}

func command(argv []string) check {
	return func(ctx context.Context) error {
		var failure *shell.Error
		if errors.As(shell.Run(ctx, argv, nil), &failure) {
			return failure.Cause
		}
		return nil
	}
}

func connect(address string) (check, error) {
	u, err := url.Parse(address)
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", u.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	}, err
}

// freshConnections opens a connection for each request. A kept connection would stay with one healthy pod.
var freshConnections = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}

func headersOf(headers []scenarios.Header) (http.Header, error) {
	all := http.Header{"User-Agent": {"spotchaos"}}
	for _, h := range headers {
		value := cmp.Or(h.Value, strings.TrimSpace(os.Getenv(h.FromEnv)))
		if value == "" || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errkind.BadInput("header %s: set the variable %s to one line of text", h.Name, h.FromEnv)
		}
		all.Set(h.Name, value)
	}
	return all, nil
}

// noAnswer is a request that got no response at all.
type noAnswer struct{ error }

// maxBody is as much of a response as is read.
const maxBody = 4 << 20

// fetch follows no redirect, which would carry the headers elsewhere. Its errors leave out the address.
func fetch(
	ctx context.Context, transport http.RoundTripper, address string, headers http.Header, body io.Writer,
) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, errors.New("the address cannot be used")
	}
	request.Header, request.Host = headers.Clone(), headers.Get("Host")
	client := http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, noAnswer{cmp.Or(context.Cause(ctx), errors.Unwrap(err))}
	}
	defer response.Body.Close()
	_, err = io.Copy(body, io.LimitReader(response.Body, maxBody))
	return response.StatusCode, err
}

func get(p scenarios.Probe) (check, error) {
	headers, err := headersOf(p.Headers)
	return func(ctx context.Context) error {
		status, err := fetch(ctx, freshConnections, p.URL, headers, io.Discard)
		return cmp.Or(err, checkStatus(p, status))
	}, err
}

func checkStatus(p scenarios.Probe, status int) error {
	goodByDefault := len(p.Status) == 0 && status >= http.StatusOK && status < http.StatusBadRequest
	if goodByDefault || slices.Contains(p.Status, status) {
		return nil
	}
	return fmt.Errorf("status %d", status)
}
