// Package state reads what spotchaos keeps in a cluster: the lock, the kill switch and the undo marks.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Mark is the value of our annotations. It has all that another computer needs to undo a change.
type Mark struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	// Lock is the namespace of the Lease that the run holds while it lives.
	Lock string    `json:"lock"`
	By   string    `json:"by"`
	At   time.Time `json:"at"`
}

const MarkVersion = 1

func ParseMark(value string) (Mark, error) {
	var m Mark
	if err := json.Unmarshal([]byte(value), &m); err != nil || m.Version < 1 {
		return m, errors.New("its mark cannot be read")
	}
	if m.Version > MarkVersion {
		return m, fmt.Errorf("its mark is from a newer spotchaos (version %d)", m.Version)
	}
	return m, nil
}

// NewMark returns the mark for a change that this run makes now.
func (o Owner) NewMark() string {
	mark := Mark{Version: MarkVersion, Run: o.Run, Lock: o.Namespace, By: o.By, At: time.Now().UTC().Truncate(time.Second)}
	encoded, _ := json.Marshal(mark) // Plain fields cannot fail.
	return string(encoded)
}
