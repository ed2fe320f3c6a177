package fix

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/yamltree"
)

// valueNames gives, for a field of an object, the names that charts use for it in their values.
var valueNames = map[string][]string{
	"replicas":                      {"replicas", "replicaCount"},
	"minReplicas":                   {"minReplicas"},
	"maxReplicas":                   {"maxReplicas"},
	"topologySpreadConstraints":     {"topologySpreadConstraints"},
	"tolerations":                   {"tolerations"},
	"affinity":                      {"affinity"},
	"nodeSelector":                  {"nodeSelector"},
	"terminationGracePeriodSeconds": {"terminationGracePeriodSeconds", "terminationGracePeriod"},
	"lifecycle":                     {"lifecycle", "lifecycleHooks"},
	"startupProbe":                  {"startupProbe", "customStartupProbe"},
	"podFailurePolicy":              {"podFailurePolicy"},
}

// mostKeys limits how often Helm runs for one field.
const mostKeys = 5

// likelyKeys lists the values that have one of these names, as in server.affinity or in affinity.server. Those whose
// other words occur in the workload's name come first.
func (s search) likelyKeys(names []string) (found [][]string) {
	var visit func(t *yamltree.Tree, keys []string)
	visit = func(t *yamltree.Tree, keys []string) {
		for _, field := range t.Fields() {
			path := append(slices.Clone(keys), field.Key)
			perWorkload := len(keys) > 0 && slices.Contains(names, keys[len(keys)-1]) && field.Form >= yamltree.Mapping &&
				len(field.Children) == 0
			if slices.Contains(names, field.Key) || perWorkload {
				found = append(found, path)
			}
			visit(field, path)
		}
	}
	visit(merged(s.defaults, s.own), nil)
	object := s.origin.Object
	identity := strings.ToLower(
		object.Str("metadata", "name") + " " + object.Str("metadata", "labels", "app.kubernetes.io/component"))
	score := func(keys []string) (score int) {
		for _, key := range lists.Where(keys, func(key string) bool { return !slices.Contains(names, key) }) {
			for _, word := range camelCaseWord.FindAllString(key, -1) {
				if strings.Contains(identity, strings.ToLower(word)) {
					score += 2
				} else {
					score--
				}
			}
		}
		return score
	}
	slices.SortStableFunc(found, func(a, b []string) int { return score(b) - score(a) })
	return lists.First(found, mostKeys)
}

var camelCaseWord = regexp.MustCompile(`[A-Z]?[a-z0-9]+`)
