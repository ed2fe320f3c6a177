package fix

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/yamledit"
	"github.com/spotchaos/spotchaos/internal/yamltree"
)

// noKeyError says that no value of a chart changes its output as a fix asks.
type noKeyError struct{ field string }

func (e noKeyError) Error() string {
	return fmt.Sprintf("the chart has no value that sets %s for this workload alone", e.field)
}

// placesInValues turns the change of a rendered object into a change of the release's values.
func (f *fixer) placesInValues(c objectChange) ([][]fileEdit, error) {
	release := c.origin.Release
	var own site
	var err error
	switch {
	case release.ValuesFile != "":
		own, err = f.files.firstDocument(release.ValuesFile)
		err = cmp.Or(err, f.files.whyNotWritable(release.ValuesFile))
	case release.Owner != nil:
		own.tree = release.Owner.Object.Get(release.ValuesKeys...)
	default:
		err = errors.New("the release has no values file; give it one")
	}
	written := own.tree
	if err == nil && written != nil && written.Form == yamltree.String {
		own.tree, err = yamltree.Parse([]byte(written.Text))
	}
	if err != nil {
		return nil, err
	}
	values, err := findValues(c, own.tree)
	if err != nil {
		return nil, err
	}
	edits := patch.Edits(values, own.tree)
	if release.ValuesFile != "" {
		return [][]fileEdit{lists.Map(edits, own.edit)}, nil
	}
	if written != nil && written.Form == yamltree.String {
		text := yamledit.NewFile(written.Text)
		for _, e := range edits {
			if err := text.Edit(text.FirstDocument(), e); err != nil {
				return nil, err
			}
		}
		values = yamltree.NewString("", text.String())
	}
	return f.placesInManifests(objectChange{
		origin: release.Owner, patch: nested(release.ValuesKeys, values), notInBase: c.notInBase,
	})
}

func nested(keys []string, value *yamltree.Tree) *yamltree.Tree {
	for _, key := range slices.Backward(keys) {
		value = yamltree.NewMapping("", value.As(key))
	}
	return value
}
