package faultproxy

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
)

func (p *Proxy) trackWatch(key *Request, incoming *http.Request) (_ *http.Request, done func()) {
	ctx, cancel := context.WithCancel(incoming.Context())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[key] = cancel
	return incoming.WithContext(ctx), func() {
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, key)
	}
}

// DropWatches breaks every open watch.
func (p *Proxy) DropWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cancel := range p.watches {
		cancel()
	}
}

// HoldWatches breaks every open watch, and refuses new ones until release is called. With expire, the
// next watch of each resource is then told 410 Gone, so that its client has to list again.
func (p *Proxy) HoldWatches() (release func(expire bool)) {
	var released, expiring atomic.Bool
	var told sync.Map
	p.Hook(func(r Request) Action {
		if !r.IsWatch() {
			return nil
		}
		if !released.Load() {
			return Answer(http.StatusServiceUnavailable)
		}
		if _, already := told.LoadOrStore(r.Path, true); expiring.Load() && !already {
			return Answer(http.StatusGone)
		}
		return nil
	})
	p.DropWatches()
	return func(expire bool) {
		expiring.Store(expire)
		released.Store(true)
	}
}

// GoAway breaks every connection, and each new one, until comeBack is called.
func (p *Proxy) GoAway() (comeBack func()) {
	p.setAway(true)
	p.server.CloseClientConnections()
	return func() { p.setAway(false) }
}

func (p *Proxy) setAway(away bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.away = away
}

func (p *Proxy) isAway() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.away
}
