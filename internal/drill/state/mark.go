// Package state reads what spotchaos keeps in a cluster: the lock, the kill switch and the undo marks.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spotchaos/spotchaos/scenarios"
)

// Mark is the value of our annotations. It has all that another computer needs to undo a change.
type Mark struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	// Lock is the namespace of the Lease that the run holds while it lives.
	Lock string    `json:"lock"`
	By   string    `json:"by"`
	At   time.Time `json:"at"`
	// Recovery is set on the cordon of a node that is really disrupted. Such a mark has version 2, so that an older
	// spotchaos does not uncordon the node too early.
	Recovery *Recovery `json:"recovery,omitempty"`
}

// Recovery is what must happen before a node can be uncordoned.
type Recovery struct {
	// Helper has the image and the namespace of HelperPod, which disrupts the node.
	Helper    scenarios.Helper `json:"helper"`
	HelperPod string           `json:"helperPod"`
	// Since is the time of the cordon, on the API server's clock.
	Since          time.Time `json:"since"`
	OfflineSeconds float64   `json:"offlineSeconds,omitempty"`
	// Agents names the DaemonSets and the static pods that were Ready on the node, as "namespace/name".
	Agents []string `json:"agents,omitempty"`
	// StaticPods names those of them that only a restart of the kubelet starts again, unless BootID has changed.
	StaticPods []string `json:"staticPods,omitempty"`
	BootID     string   `json:"bootID,omitempty"`
}

// ParseMark reads the value of one of our annotations.
func ParseMark(value string) (Mark, error) {
	var m Mark
	if err := json.Unmarshal([]byte(value), &m); err != nil || m.Version < 1 {
		return m, errors.New("its mark cannot be read")
	}
	if m.Version > versionFor(m.Recovery) {
		return m, fmt.Errorf("its mark is from a newer spotchaos (version %d)", m.Version)
	}
	return m, nil
}

// NewMark returns the mark for a change that this run makes now.
func (o Owner) NewMark() string { return o.NewMarkWith(nil) }

func versionFor(recovery *Recovery) int {
	if recovery == nil {
		return 1
	}
	return 2
}

// NewMarkWith is NewMark for a cordon. recovery may be nil.
func (o Owner) NewMarkWith(recovery *Recovery) string {
	mark := Mark{
		Version: versionFor(recovery), Run: o.Run, Lock: o.Namespace, By: o.By, At: time.Now().UTC().Truncate(time.Second),
		Recovery: recovery,
	}
	encoded, _ := json.Marshal(mark) // Plain fields cannot fail.
	return string(encoded)
}
