package snapshot

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var (
	pauseImage   = regexp.MustCompile(`^pause(?:-\w+)?(?:$|[:@])`)
	sleepCommand = regexp.MustCompile(`^(?:\S*sh -\w*c\s+)?(?:exec )?` +
		`(?:(?:\S*/)?sleep \w+|tail -f /dev/null|while (?:true|:); ?do sleep \w+; ?done);?\s*$`)
	placeholderClass = regexp.MustCompile(`over-?provision|placeholder|balloon|headroom|spare|reserv|buffer|pause`)
)

// Placeholder reports whether the pod exists only to hold room, and to be preempted when another pod needs it.
// A template has no priority yet, so the name of its class has to tell. Cluster.Placeholder looks the class up.
// https://kubernetes.io/docs/tasks/administer-cluster/node-overprovisioning/
func (s *Spec) Placeholder() bool {
	if s.Priority != nil {
		return *s.Priority < 0 && s.idle()
	}
	return placeholderClass.MatchString(s.PriorityClassName) && s.idle()
}

// Placeholder is Spec.Placeholder, with the priority that the cluster's classes give to a template.
func (c *Cluster) Placeholder(spec *Spec) bool {
	if !spec.idle() {
		return false
	}
	priority := c.PriorityOf(&spec.PodSpec)
	return priority < 0 || (priority == 0 && spec.Placeholder())
}

func (s *Spec) idle() bool {
	works := func(c corev1.Container) bool { return !pauses(&c) }
	return s.Has(TraitSleeps) || (len(s.Containers) > 0 && !slices.ContainsFunc(s.Containers, works))
}

func pauses(c *corev1.Container) bool { return pauseImage.MatchString(path.Base(c.Image)) }

func onlySleeps(containers []corev1.Container) (sleeps bool) {
	for i := range containers {
		switch c := &containers[i]; {
		case pauses(c):
		case sleepCommand.MatchString(strings.Join(slices.Concat(c.Command, c.Args), " ")):
			sleeps = true
		default:
			return false
		}
	}
	return sleeps
}
