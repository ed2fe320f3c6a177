//go:build lab

package lab

import (
	"context"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The users of a Service, as a load generator that shares no code with spotchaos.

var client = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func get(address string) bool {
	response, err := client.Get(address)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

// generate sends requests on new connections. The function that it returns stops that, and counts the failures.
func (s *stage) generate(address string, perSecond int) (stop func() (failed int)) {
	var failures atomic.Int32
	var requests sync.WaitGroup
	sending, stopSending := context.WithCancel(s.T.Context())
	requests.Go(func() {
		for next := time.Now(); ; next = next.Add(time.Second / time.Duration(perSecond)) {
			select {
			case <-sending.Done():
				return
			case <-time.After(time.Until(next)):
			}
			requests.Go(func() {
				if !get(address) {
					failures.Add(1)
				}
			})
		}
	})
	return func() int {
		stopSending()
		requests.Wait()
		return int(failures.Load())
	}
}

// within logs two counts, and fails if they differ by more than a share of the wanted one and by more than slack.
func within(t *testing.T, what string, got, want, share, slack float64) {
	t.Helper()
	t.Logf("%s: %.1f, against %.1f", what, got, want)
	if math.Abs(got-want) > max(share*want, slack) {
		t.Errorf("%s is off by more than %.0f%% and %.0f", what, 100*share, slack)
	}
}
