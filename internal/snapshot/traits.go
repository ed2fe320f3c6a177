package snapshot

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Trait is a fact about a pod's program, drawn from fields that a snapshot must not keep.
type Trait string

// The traits that rules ask about.
const (
	// TraitJVM marks a Java program.
	TraitJVM Trait = "jvm"
	// TraitInterruptionQueue marks a Karpenter that is told of spot interruptions.
	TraitInterruptionQueue Trait = "interruption-queue"
	// TraitTool marks a pod whose first container runs a client or idles, whatever server its image holds.
	TraitTool Trait = "tool"
	// TraitSleeps marks a pod in which a command only sleeps, and any other container is the pause image.
	TraitSleeps Trait = "sleeps"
	// TraitRemoteWrite marks a Prometheus in agent mode, which only forwards its samples.
	TraitRemoteWrite Trait = "remote-write"
)

var jvmImage = regexp.MustCompile(`(?:^|[-_:])(?:java|jdk|jre|openjdk|temurin|amazoncorretto|spring|tomcat)(?:$|[-_:@\d])`)

var tools = []string{"sleep", "tail", "psql", "pg_dump", "pg_isready", "mysql", "mysqldump", "mongosh", "mongodump", "redis-cli", "etcdctl"}

// traitSigns says, for each trait, how a container shows it.
var traitSigns = []struct {
	trait Trait
	shows func(*corev1.Container) bool
}{
	{TraitJVM, func(c *corev1.Container) bool {
		return setsVariable(c, "JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JVM_OPTS", "CATALINA_OPTS", "SPRING_PROFILES_ACTIVE") ||
			len(c.Command) > 0 && path.Base(c.Command[0]) == "java" || jvmImage.MatchString(path.Base(c.Image))
	}},
	{TraitInterruptionQueue, func(c *corev1.Container) bool {
		return setsVariable(c, "INTERRUPTION_QUEUE") ||
			slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "--interruption-queue") })
	}},
	{TraitRemoteWrite, func(c *corev1.Container) bool {
		return slices.Contains(c.Args, "--agent") || slices.Contains(c.Args, "--enable-feature=agent")
	}},
}

// Has reports whether any container showed the trait.
func (s *Spec) Has(trait Trait) bool { return slices.Contains(s.Traits, trait) }

func traitsOf(spec *corev1.PodSpec) (traits []Trait) {
	if len(spec.Containers) > 0 {
		if words := slices.Concat(spec.Containers[0].Command, spec.Containers[0].Args); len(words) > 0 && slices.Contains(tools, path.Base(words[0])) {
			traits = append(traits, TraitTool)
		}
	}
	if onlySleeps(spec.Containers) {
		traits = append(traits, TraitSleeps)
	}
	for _, sign := range traitSigns {
		for i := range spec.Containers {
			if sign.shows(&spec.Containers[i]) {
				traits = append(traits, sign.trait)
				break
			}
		}
	}
	return traits
}

func setsVariable(c *corev1.Container, names ...string) bool {
	return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool {
		return slices.Contains(names, v.Name) && (v.Value != "" || v.ValueFrom != nil)
	})
}
