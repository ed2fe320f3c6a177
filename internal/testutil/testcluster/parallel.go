package testcluster

import (
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var starting sync.Mutex

// Parallel is t.Parallel for a test that uses a control plane. The test starts when the shared sandbox answers
// promptly, so a busy machine runs fewer tests at once. Otherwise every request would take seconds, and drills
// would rightly report timeouts that the tests do not expect.
func Parallel(t *testing.T) {
	t.Helper()
	t.Parallel()
	const requests, prompt, longestWait = 10, 250 * time.Millisecond, 20 * time.Second
	namespaces := Shared(t).Client.CoreV1().Namespaces()
	starting.Lock()
	defer starting.Unlock()
	for giveUp := time.Now().Add(longestWait); time.Now().Before(giveUp); {
		// The test that started last needs a moment to put its load on the server.
		time.Sleep(150 * time.Millisecond)
		began := time.Now()
		for range requests {
			_, err := namespaces.Get(t.Context(), metav1.NamespaceDefault, metav1.GetOptions{})
			Must(t, err)
		}
		if time.Since(began) < prompt {
			return
		}
	}
}
