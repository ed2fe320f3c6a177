package snapshot

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// selectors finds the objects that select a pod without trying all of its namespace's.
// Each is filed under the rarest label that it requires.
type selectors[T Object] map[labelIn][]selecting[T]

// labelIn has no key for the selectors that require no particular value.
type labelIn struct{ namespace, key, value string }

type selecting[T Object] struct {
	object   T
	selector labels.Selector
}

func newSelectors[T Object](objects Set[T], selectorOf func(T) labels.Selector) selectors[T] {
	all := make([]selecting[T], 0, len(objects))
	choicesOf := make([][][]labelIn, 0, len(objects))
	uses := make(map[labelIn]int, len(objects))
	for _, object := range objects {
		s := selecting[T]{object, selectorOf(object)}
		choices := s.choices()
		all, choicesOf = append(all, s), append(choicesOf, choices)
		for _, choice := range choices {
			uses[choice[0]]++
		}
	}
	filed := make(selectors[T], len(objects))
	for i, s := range all {
		rarest := []labelIn{{namespace: s.object.Metadata().Namespace}}
		if len(choicesOf[i]) > 0 {
			rarest = slices.MinFunc(choicesOf[i], func(a, b []labelIn) int { return uses[a[0]] - uses[b[0]] })
		}
		for _, label := range rarest {
			filed[label] = append(filed[label], s)
		}
	}
	return filed
}

// choices lists sets of labels. A selected pod has one label of each.
func (s selecting[T]) choices() (choices [][]labelIn) {
	requirements, _ := s.selector.Requirements()
	for _, r := range requirements {
		if r.Operator() != selection.Equals && r.Operator() != selection.In {
			continue
		}
		var choice []labelIn
		for _, value := range r.ValuesUnsorted() {
			choice = append(choice, labelIn{s.object.Metadata().Namespace, r.Key(), value})
		}
		choices = append(choices, choice)
	}
	return choices
}

func (filed selectors[T]) of(namespace string, podLabels map[string]string) (found []T) {
	try := func(label labelIn) {
		for _, s := range filed[label] {
			if s.selector.Matches(labels.Set(podLabels)) {
				found = append(found, s.object)
			}
		}
	}
	try(labelIn{namespace: namespace})
	for key, value := range podLabels {
		try(labelIn{namespace, key, value})
	}
	slices.SortFunc(found, ByName)
	return slices.Compact(found)
}
