package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
	"k8s.io/client-go/rest"
)

const (
	// unattendedLoginLimit is how long a credential plugin may take when there is no terminal to answer it on.
	unattendedLoginLimit = 2 * time.Minute
	// slowLogin is how long a request waits for credentials before the user is told.
	slowLogin = 300 * time.Millisecond
)

// LoginError says that a credential plugin did not give credentials in time.
type LoginError struct{ Plugin string }

func (e *LoginError) Error() string {
	return fmt.Sprintf("the credential plugin %s did not finish in time; "+
		"log in again, for example with `kubectl get nodes`",
		e.Plugin)
}

// LoginWatcher is called when a request waits for a credential plugin, which may need the terminal.
// What it returns is called when the plugin has finished. Several requests may wait at once.
type LoginWatcher func(plugin string) (finished func())

type loginWatcherKey struct{}

// WithLoginWatcher applies to the connections that are made with the returned context.
func WithLoginWatcher(ctx context.Context, watcher LoginWatcher) context.Context {
	return context.WithValue(ctx, loginWatcherKey{}, watcher)
}

// credentialPlugin runs inside client-go's transport, where it holds a lock and ignores the request's context.
type credentialPlugin struct {
	name    string
	watcher LoginWatcher
}

// guard lets a request give up on the plugin, so that an unanswered prompt cannot hang a restore.
func (p *credentialPlugin) guard(next http.RoundTripper) http.RoundTripper {
	if p == nil {
		return next
	}
	return pluginGuard{*p, next}
}

type pluginGuard struct {
	credentialPlugin
	next http.RoundTripper
}

func (g pluginGuard) WrappedRoundTripper() http.RoundTripper { return g.next }

func (g pluginGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	// The transport asks for a connection only once the request has its credentials.
	authorized := make(chan struct{})
	authorize := sync.OnceFunc(func() { close(authorized) })
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { authorize() }})
	if g.watcher != nil {
		defer time.AfterFunc(slowLogin, func() { g.tellWatcher(authorized) }).Stop()
	}
	type reply struct {
		response *http.Response
		err      error
	}
	replies := make(chan reply)
	go func() {
		response, err := g.next.RoundTrip(request.Clone(traced))
		authorize()
		select {
		case replies <- reply{response, withoutPluginOutput(err)}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close() // nobody reads it
			}
		}
	}()
	select {
	case r := <-replies:
		return r.response, r.err
	case <-ctx.Done():
	}
	if isClosed(authorized) {
		return nil, ctx.Err()
	}
	return nil, &LoginError{g.name}
}

func (g pluginGuard) tellWatcher(authorized <-chan struct{}) {
	if !isClosed(authorized) {
		finished := g.watcher(g.name)
		<-authorized
		finished()
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// WithoutPluginOutput cuts a message of client-go where it starts to quote what a credential plugin printed.
func WithoutPluginOutput(message string) string {
	if before, _, quotes := strings.Cut(message, "decoding stdout: "); quotes {
		return before + "the credential plugin did not print a valid ExecCredential"
	}
	return message
}

func withoutPluginOutput(err error) error {
	if err != nil && WithoutPluginOutput(err.Error()) != err.Error() {
		return errors.New(WithoutPluginOutput(err.Error()))
	}
	return err
}

// logIn runs the credential plugin, if there is one, before any time limit of a request applies.
// client-go keeps the credentials for later requests.
func (c *Connection) logIn(ctx context.Context) error {
	if c.Config.ExecProvider == nil {
		return nil
	}
	plugin := credentialPlugin{name: filepath.Base(c.Config.ExecProvider.Command)}
	authorizing, err := rest.HTTPWrappersForConfig(c.Config, noServer{})
	if err != nil {
		return unusableContext(c.Context, err)
	}
	limited := ctx
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, max(unattendedLoginLimit, c.target.RequestTimeout))
		defer cancel()
		defer time.AfterFunc(answerWithin, func() {
			zerolog.Ctx(ctx).Info().Str("plugin", plugin.name).Msg("waiting for the credential plugin")
		}).Stop()
	}
	request, err := http.NewRequestWithContext(limited, http.MethodGet, "/", nil)
	if err != nil {
		return err
	}
	response, err := plugin.guard(authorizing).RoundTrip(request)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted while waiting for the credential plugin %s: %w", plugin.name, context.Cause(ctx))
	case err != nil:
		return fmt.Errorf("cannot log in to context %q: %w", c.Context, err)
	}
	plugin.watcher, _ = ctx.Value(loginWatcherKey{}).(LoginWatcher)
	c.plugin = &plugin
	return response.Body.Close()
}

// noServer answers the request that only makes the plugin run.
type noServer struct{}

func (noServer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
