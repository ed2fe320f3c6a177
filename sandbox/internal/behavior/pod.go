package behavior

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Container says how the process in one container behaves.
type Container struct {
	Pull      time.Duration
	PullFails bool
	// Start runs from the container's start until it listens.
	Start time.Duration
	// Run and Crash run from the container's start until it exits with 0 and with 1.
	Run, Crash time.Duration
	// PreStop is how long the preStop hook takes.
	PreStop time.Duration
	// Stop and ClosePort run from SIGTERM until it exits with ExitCode, and until it stops listening.
	Stop, ClosePort time.Duration
	ExitCode        int32
	// AnswerErrors runs from SIGTERM until it answers every request with 503.
	AnswerErrors time.Duration
	// Latency is how long a request takes.
	Latency time.Duration
}

// OfPod returns the behavior of each container by name, and what is wrong with the annotations.
func OfPod(pod *corev1.Pod) (map[string]Container, []error) {
	containers := map[string]Container{}
	for c, kind := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		containers[c.Name] = ofContainer(pod, c, kind == podutil.InitContainers)
	}

	var problems []error
	for _, annotation := range slices.Sorted(maps.Keys(pod.Annotations)) {
		name, ours := strings.CutPrefix(annotation, Prefix)
		if !ours {
			continue
		}
		key, container, named := strings.Cut(name, ".")
		set, known := new(podSettings).setters()[key]
		if _, exists := containers[container]; named && !exists {
			problems = append(problems, ignored(annotation, errors.New("the pod has no such container")))
		} else if !known {
			problems = append(problems, ignored(annotation, errUnknown))
		} else if err := set(pod.Annotations[annotation]); err != nil {
			problems = append(problems, ignored(annotation, err))
		}
	}
	return containers, problems
}

// podSettings has a field for each annotation.
type podSettings struct {
	Container
	init, startCPU time.Duration
}

func (s *podSettings) setters() map[string]setter {
	return map[string]setter{
		"pull":          s.setPull,
		"init":          durationOrNever(&s.init),
		"start":         durationOrNever(&s.Start),
		"start-cpu":     duration(&s.startCPU),
		"run":           durationOrNever(&s.Run),
		"crash":         durationOrNever(&s.Crash),
		"stop":          durationOrNever(&s.Stop),
		"close-port":    durationOrNever(&s.ClosePort),
		"answer-errors": durationOrNever(&s.AnswerErrors),
		"latency":       duration(&s.Latency),
		"exit-code":     number(&s.ExitCode, 255),
	}
}

func (s *podSettings) setPull(value string) error {
	if value == "fail" {
		s.PullFails = true
		return nil
	}
	err := duration(&s.Pull)(value)
	if err == nil {
		s.PullFails = false
	}
	return err
}

func ofContainer(pod *corev1.Pod, c *corev1.Container, isInit bool) Container {
	s := podSettings{
		Container: Container{Run: Never, Crash: Never, ClosePort: Never, AnswerErrors: Never, PreStop: preStop(c)},
	}
	if pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		s.ExitCode = 143 // a batch program seldom handles SIGTERM
	}
	for key, set := range s.setters() {
		annotations := []string{Prefix + key, Prefix + key + "." + c.Name}
		if isInit && (key == "run" || key == "crash") {
			// These describe the application, which could never start if its init containers crashed too.
			annotations = annotations[1:]
		}
		for _, annotation := range annotations {
			if value, ok := pod.Annotations[annotation]; ok {
				_ = set(value) // OfPod reports it, once for all containers
			}
		}
	}
	if isInit && !podutil.IsRestartableInitContainer(c) && s.Crash == Never {
		s.Run = s.init
	}
	if s.Start != Never {
		s.Start += time.Duration(float64(s.startCPU) / cores(c))
	}
	return s.Container
}

// cores is the CPU that a container can count on while it starts.
func cores(c *corev1.Container) float64 {
	for _, list := range []corev1.ResourceList{c.Resources.Limits, c.Resources.Requests} {
		if cpu := list.Cpu(); !cpu.IsZero() {
			return float64(cpu.MilliValue()) / 1000
		}
	}
	return 1
}

var sleepCommand = regexp.MustCompile(`\bsleep\s+(\d+(?:\.\d+)?)(m?)`)

func preStop(c *corev1.Container) time.Duration {
	if c.Lifecycle == nil || c.Lifecycle.PreStop == nil {
		return 0
	}
	hook := c.Lifecycle.PreStop
	if hook.Sleep != nil {
		return time.Duration(hook.Sleep.Seconds) * time.Second
	}
	var total time.Duration
	if hook.Exec != nil {
		for _, match := range sleepCommand.FindAllStringSubmatch(strings.Join(hook.Exec.Command, " "), -1) {
			seconds, _ := strconv.ParseFloat(match[1], 64)
			if match[2] == "m" {
				seconds *= 60
			}
			total += time.Duration(seconds * float64(time.Second))
		}
	}
	return total
}
