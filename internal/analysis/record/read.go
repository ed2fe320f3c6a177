package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

// Parse reads a recording, in order. It passes over lines that it cannot read,
// such as a last one that was cut off; the timeline notices their numbers missing.
func Parse(recording []byte) ([]Entry, error) {
	lines := slices.Collect(bytes.Lines(bytes.TrimPrefix(recording, []byte("\ufeff"))))
	if len(lines) == 0 {
		return nil, errors.New("the recording is empty")
	}
	if err := checkVersion(lines[0]); err != nil {
		return nil, err
	}
	entries := slices.DeleteFunc(decodeAll(lines), func(e Entry) bool { return e.Seq <= 0 })
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	if len(entries) == 0 || entries[0].Header == nil {
		return nil, errors.New("the recording is damaged: its header cannot be read")
	}
	var specs snapshot.Decoder
	for i := range entries {
		specs.Resolve(entries[i].Change, entries[i].Spec) // a spec can only be missing with its line
	}
	return entries, nil
}

// checkVersion reads nothing but the version, which is all that a later format is sure to share.
func checkVersion(first []byte) error {
	var line struct {
		Header struct {
			Version int `json:"version"`
		} `json:"header"`
	}
	if err := json.Unmarshal(first, &line); err != nil || line.Header.Version < 1 {
		return errors.New("the recording is damaged: its first line is not a header")
	}
	if version := line.Header.Version; version > Version {
		return fmt.Errorf("the recording is from a newer spotchaos (format %d; this one reads up to %d): "+
			"upgrade to read it", version, Version)
	}
	return nil
}

// decodeAll uses every core, since decoding is most of a report's time.
func decodeAll(lines [][]byte) []Entry {
	entries := make([]Entry, len(lines))
	workers := runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := worker * len(lines) / workers; i < (worker+1)*len(lines)/workers; i++ {
				if json.Unmarshal(lines[i], &entries[i]) != nil {
					entries[i] = Entry{}
				}
			}
		})
	}
	group.Wait()
	return entries
}
