// Package kube connects to a cluster, retries requests, and explains connection errors.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs that name the OIDC provider
	"k8s.io/client-go/rest"
)

// Identity says which cluster a connection reaches.
type Identity struct {
	Context string
	Server  string
	Version string
	// Simulated is set where the kubelets are simulated.
	Simulated bool
}

// Connection is a cluster that has answered.
type Connection struct {
	Identity
	target Target
	// plugin is nil unless the credentials come from a program.
	plugin *credentialPlugin
	Config *rest.Config
	// Client makes requests, and Watcher makes watches. Each has its own TCP connection, so that a burst of evictions
	// cannot delay a watch event.
	Client, Watcher kubernetes.Interface
	// ServerAhead is how far the API server's clock is ahead of ours, to within a second.
	ServerAhead time.Duration
	// Handshake is how long the first request took, which was three round trips.
	Handshake time.Duration
}

// Distant reports whether round trips are slow, so that a few large requests are faster than many small ones. A pod
// has a memory limit, and is never far away.
func (c *Connection) Distant() bool {
	return c.Handshake > 100*time.Millisecond && c.Context != InCluster
}

// ServerNow is the time on the API server's clock, which all of its clients can agree on.
func (c *Connection) ServerNow() time.Time { return time.Now().Add(c.ServerAhead) }

// Flags are those that make another command reach the same cluster in the same way.
func (c *Connection) Flags() (flags []string) {
	if c.target.Kubeconfig != "" {
		flags = append(flags, "--kubeconfig", c.target.Kubeconfig)
	}
	if c.Context != InCluster {
		flags = append(flags, "--context", c.Context)
	}
	if c.target.As != "" {
		flags = append(flags, "--as", c.target.As)
	}
	for _, group := range c.target.AsGroups {
		flags = append(flags, "--as-group", group)
	}
	if c.target.RequestTimeout > 0 {
		flags = append(flags, "--request-timeout", c.target.RequestTimeout.String())
	}
	return flags
}

const answerWithin = 10 * time.Second

// Connect loads the kubeconfig, fetches the credentials, and reads the server's version.
func Connect(ctx context.Context, target Target) (*Connection, error) {
	config, contextName, err := target.load()
	if err != nil {
		return nil, err
	}
	config.UserAgent = "spotchaos"
	config.QPS = -1 // a preemption hits every pod at once; the server's own fairness still applies
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	// Inside the cluster, compression would cost the API server more than it saves.
	config.DisableCompression = config.DisableCompression || contextName == InCluster
	config.WarningHandlerWithContext = rest.NoWarnings{}

	if limit := target.RequestTimeout; limit > 0 {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return requestTimeout{limit, next} })
	}

	c := &Connection{target: target, Config: config}
	c.Context, c.Server = contextName, withoutCredentials(config.Host)
	if err := c.logIn(ctx); err != nil {
		return nil, err
	}
	if c.Client, err = c.newClient(); err == nil {
		c.Watcher, err = c.newClient()
	}
	if err != nil {
		return nil, unusableContext(contextName, err)
	}
	return c, c.Explain(c.greet(ctx))
}

// Transport makes authenticated requests on a TCP connection of its own.
func (c *Connection) Transport() (http.RoundTripper, error) {
	own := rest.CopyConfig(c.Config)
	// A dialer keeps client-go from sharing its cached transport.
	own.Dial = (&net.Dialer{Timeout: c.firstAnswerLimit(), KeepAlive: 15 * time.Second}).DialContext
	transport, err := rest.TransportFor(own)
	return c.plugin.guard(transport), err
}

func (c *Connection) newClient() (kubernetes.Interface, error) {
	transport, err := c.Transport()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfigAndClient(c.Config, &http.Client{Transport: transport})
}

func (c *Connection) firstAnswerLimit() time.Duration {
	return cmp.Or(c.target.RequestTimeout, answerWithin)
}

// userInfo matches the user and password of an address, which may have no scheme.
var userInfo = regexp.MustCompile(`^(\w+://)?[^/]*@`)

func withoutCredentials(server string) string { return userInfo.ReplaceAllString(server, "$1") }

// greet reads the server's version and clock.
func (c *Connection) greet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.firstAnswerLimit())
	defer cancel()
	transport, err := c.Transport()
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfigAndClient(c.Config,
		&http.Client{Transport: dateReader{transport, &c.ServerAhead}})
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(transport)
	began := time.Now()
	body, err := client.RESTClient().Get().AbsPath("/version").SetHeader("Accept", runtime.ContentTypeJSON).
		MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return err
	}
	var info version.Info
	if json.Unmarshal(body, &info) != nil || info.GitVersion == "" {
		return errors.New("the server that answers is not a Kubernetes API server")
	}
	c.Version, c.Handshake = info.GitVersion, time.Since(began)
	return nil
}

type dateReader struct {
	next  http.RoundTripper
	ahead *time.Duration
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		// The header is cut to the second, so a smaller difference is no difference.
		*d.ahead = time.Until(date.Add(time.Second / 2)).Truncate(time.Second)
	}
	return response, nil
}

// Explain turns a failure to reach the cluster into what the user can do about it.
func (c *Connection) Explain(err error) error {
	var transport *url.Error
	var login *LoginError
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &login):
		return login
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s rejects the credentials of context %q, which may have expired; log in again",
			c.Server, c.Context)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("context %q lacks an RBAC permission: %w", c.Context, err)
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, &transport) && transport.Timeout():
		return fmt.Errorf("%s (context %q) does not answer; check the address, and any VPN or proxy, "+
			"or allow more time with --request-timeout", c.Server, c.Context)
	case errors.As(err, &transport):
		err = transport.Err
	}
	return fmt.Errorf("cannot use %s (context %q): %w", c.Server, c.Context, err)
}
