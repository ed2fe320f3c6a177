package faultproxy

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Hook chooses what happens to a request; nil lets it through. Hooks are called concurrently.
type Hook func(Request) Action

// Action answers a request. Calling next forwards it.
type Action func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Hook adds a hook. The action of a later one wraps that of an earlier one.
func (p *Proxy) Hook(hook Hook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks = append(p.hooks, hook)
}

// Always applies an action to each request that matches.
func (p *Proxy) Always(matches func(Request) bool, action Action) {
	p.Hook(func(r Request) Action {
		if matches(r) {
			return action
		}
		return nil
	})
}

// Once applies an action to the first request that matches. The function that it returns tells whether one has.
func (p *Proxy) Once(matches func(Request) bool, action Action) (fired func() bool) {
	var done atomic.Bool
	p.Always(func(r Request) bool { return matches(r) && done.CompareAndSwap(false, true) }, action)
	return done.Load
}

// WriteTo matches the writes to a resource, such as "nodes" or "pods/eviction".
func WriteTo(resource string) func(Request) bool {
	return func(r Request) bool { return r.Resource == resource && r.IsWrite() }
}

// RefuseEvents forbids all reading and writing of Events.
func (p *Proxy) RefuseEvents() {
	p.Always(func(r Request) bool { return r.Resource == "events" }, Answer(http.StatusForbidden))
}

// Answer replies with a Status of this code, and does not forward.
func Answer(code int) Action {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", "injected fault", 0,
			false).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status) // the client may have gone
	}
}

// Before calls do, which may block, and then forwards the request, even if its client has died meanwhile.
func Before(do func()) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		do()
		relay(w, complete(r, next))
	}
}

// After forwards the request, and calls do before the client gets the reply.
func After(do func()) Action {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := complete(r, next)
		do()
		relay(w, reply)
	}
}

// LoseReply forwards the request, and breaks the stream in place of the reply.
func LoseReply() Action {
	return After(func() { panic(http.ErrAbortHandler) })
}

// complete holds the whole reply, so it is not for watches.
func complete(r *http.Request, next http.Handler) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	next.ServeHTTP(reply, r.WithContext(context.WithoutCancel(r.Context())))
	return reply
}

func relay(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // the client may have gone
}
