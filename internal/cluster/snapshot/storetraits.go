package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var (
	embeddedJDBC  = regexp.MustCompile(`(?i)^(?:jdbc|r2dbc):(?:h2:|hsqldb:[mfr]|derby:[^/])`)
	storeVariable = regexp.MustCompile(`(?i)persist|storage|store|session|database|(?:^|_)db(?:_|$)`)
	inMemoryValue = regexp.MustCompile(`(?i)^(?:in[-_]?)?mem(?:ory)?$`)
	// Hibernate, JPA and their frameworks each have their own name for this setting.
	schemaVariable = regexp.MustCompile(`(?i)ddl[._-]?auto|hbm2ddl|(?:schema|database)[._-]generation`)
	topicVariable  = regexp.MustCompile(`(?i)(?:^|_)(?:topics?|consumer_group|kafka\w*_group_id|subscription_name)(?:_|$)`)
)

// mentions finds lower-case words in a text of any case. It is much quicker than a regular expression.
func mentions(text string, words ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

func isSQLiteSetting(text string) bool {
	return mentions(text, "sqlite", "duckdb", ":memory:") || embeddedJDBC.MatchString(text)
}

func namesSQLite(v corev1.EnvVar) bool { return isSQLiteSetting(v.Value) }

func namesTopic(v corev1.EnvVar) bool {
	return mentions(v.Name, "topic", "group", "subscription") && topicVariable.MatchString(v.Name)
}

func dropsTables(v corev1.EnvVar) bool {
	drops := slices.Contains([]string{"create", "create-drop", "drop-and-create"}, v.Value)
	return drops && schemaVariable.MatchString(v.Name)
}

func storesInMemory(v corev1.EnvVar) bool {
	return inMemoryValue.MatchString(v.Value) && storeVariable.MatchString(v.Name) && !mentions(v.Name, "cache")
}

func isBackendAlone(c *corev1.Container) bool {
	mayLeadOutside := func(v corev1.EnvVar) bool { return v.ValueFrom != nil || addressVariable.MatchString(v.Name) }
	return strings.Contains(c.Name, "backend") && len(c.EnvFrom)+len(c.VolumeMounts)+len(c.Args) == 0 &&
		!slices.ContainsFunc(c.Env, mayLeadOutside)
}

// StoreTraits says what variables tell about where a program keeps its data.
func StoreTraits(variables []corev1.EnvVar) (traits []Trait) {
	if slices.ContainsFunc(variables, namesSQLite) {
		traits = append(traits, TraitSQLite)
	}
	if slices.ContainsFunc(variables, storesInMemory) {
		traits = append(traits, TraitInMemoryStore)
	}
	if slices.ContainsFunc(variables, namesTopic) {
		traits = append(traits, TraitUsesTopics)
	}
	if slices.ContainsFunc(variables, dropsTables) {
		traits = append(traits, TraitDropsTables)
	}
	return traits
}

// WithTrait returns a copy whose template has the trait, because workloads and specs are shared.
func (w *Workload) WithTrait(trait Trait) *Workload {
	if w.Template == nil || w.Template.Spec.Has(trait) {
		return w
	}
	workload, template, spec := *w, *w.Template, *w.Template.Spec.Spec
	digest := sha256.Sum256([]byte(spec.ID + string(trait)))
	spec.ID, spec.Traits = hex.EncodeToString(digest[:8]), append(slices.Clone(spec.Traits), trait)
	template.Spec.Spec, workload.Template = &spec, &template
	return &workload
}
