// Package faultproxy stands between the built program and a test's cluster.
// It logs each request, and makes the ones that a test chooses go wrong.
package faultproxy

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/spotchaos/spotchaos/internal/testutil/testcluster"
)

// Proxy is a TLS server on loopback that forwards to a cluster, with that cluster's credentials.
type Proxy struct {
	// Kubeconfig leads to the proxy.
	Kubeconfig string

	server             *httptest.Server
	upstream           *url.URL
	ordinary, upgraded http.RoundTripper

	mu      sync.Mutex
	log     []Request
	hooks   []Hook
	watches map[*Request]func()
	away    bool
}

var quiet = log.New(io.Discard, "", 0)

// Start starts a proxy that lasts as long as the test.
func Start(t testing.TB, cluster *testcluster.Cluster) *Proxy {
	t.Helper()
	p := &Proxy{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), watches: map[*Request]func(){}}
	var err error
	p.upstream, err = url.Parse(cluster.Config.Host)
	testcluster.Must(t, err)
	p.ordinary, err = rest.TransportFor(cluster.Config)
	testcluster.Must(t, err)
	http1 := rest.CopyConfig(cluster.Config)
	http1.NextProtos = []string{"http/1.1"} // HTTP/2 cannot upgrade
	p.upgraded, err = rest.TransportFor(http1)
	testcluster.Must(t, err)

	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	p.server.Config.ErrorLog = quiet
	p.server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew && p.isAway() {
			_ = conn.Close() // keeping the port means that nobody else can take it meanwhile
		}
	}
	p.server.StartTLS()
	t.Cleanup(func() {
		p.GoAway()
		p.server.Close()
	})

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	testcluster.Must(t, clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"proxy": {Server: p.server.URL, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*api.AuthInfo{"proxy": {Token: "unused"}},
		Contexts:       map[string]*api.Context{"proxy": {Cluster: "proxy", AuthInfo: "proxy"}},
		CurrentContext: "proxy",
	}, p.Kubeconfig))
	return p
}

// Env is the variable that sends a testcluster.Process through the proxy.
func (p *Proxy) Env() string { return "KUBECONFIG=" + p.Kubeconfig }

// Requests lists what has arrived, in order.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.log)
}

// Writes lists the requests that could change the cluster.
func (p *Proxy) Writes() []Request {
	return slices.DeleteFunc(p.Requests(), func(r Request) bool { return !r.IsWrite() })
}

func (p *Proxy) serve(w http.ResponseWriter, incoming *http.Request) {
	request, err := read(incoming)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if request.IsWatch() {
		var done func()
		incoming, done = p.trackWatch(&request, incoming)
		defer done()
	}
	p.mu.Lock()
	p.log = append(p.log, request)
	hooks := slices.Clone(p.hooks)
	p.mu.Unlock()

	var handler http.Handler = http.HandlerFunc(p.forward)
	for _, hook := range hooks {
		if action := hook(request); action != nil {
			next := handler
			handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { action(w, r, next) })
		}
	}
	handler.ServeHTTP(w, incoming)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	transport := p.ordinary
	if r.Header.Get("Upgrade") != "" {
		transport = p.upgraded
	}
	(&httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(p.upstream)
			r.Out.Header.Del("Authorization")
		},
	}).ServeHTTP(w, r)
}
