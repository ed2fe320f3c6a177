package behavior

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func annotated(settings string) metav1.ObjectMeta {
	var meta metav1.ObjectMeta
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		metav1.SetMetaDataAnnotation(&meta, Prefix+key, value)
	}
	return meta
}

func samplePod(settings string) *corev1.Pod {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	hook := &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "sleep 1.5 && nginx -s quit"}}}
	return &corev1.Pod{ObjectMeta: annotated(settings), Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyAlways,
		InitContainers: []corev1.Container{
			{Name: "setup"},
			{
				Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Lifecycle: &corev1.Lifecycle{PreStop: hook},
			},
		},
		Containers: []corev1.Container{
			{Name: "limited", Resources: corev1.ResourceRequirements{Limits: cpu("500m"), Requests: cpu("100m")}},
			{Name: "burstable", Resources: corev1.ResourceRequirements{Requests: cpu("250m")}},
		},
	}}
}

func TestEachContainerGetsItsOwnBehavior(t *testing.T) {
	const s = time.Second
	got, problems := OfPod(samplePod("pull=fail pull.limited=7s init=3s start=1s start-cpu=2s crash=9s stop=never " +
		"stop.burstable=4s exit-code.burstable=3"))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	for name, want := range map[string]Container{
		"setup": {PullFails: true, Start: 3 * s, Run: 3 * s, Crash: Never, Stop: Never, ClosePort: Never},
		"proxy": {
			PullFails: true, Start: 3 * s, Run: Never, Crash: Never, Stop: Never, ClosePort: Never,
			PreStop: 1500 * time.Millisecond,
		},
		"limited":   {Pull: 7 * s, Start: 5 * s, Run: Never, Crash: 9 * s, Stop: Never, ClosePort: Never},
		"burstable": {PullFails: true, Start: 9 * s, Run: Never, Crash: 9 * s, Stop: 4 * s, ClosePort: Never, ExitCode: 3},
	} {
		if want.AnswerErrors = Never; got[name] != want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got[name], want)
		}
	}
}

func TestBadPodAnnotationsAreNamedAndIgnored(t *testing.T) {
	defaults, _ := OfPod(samplePod(""))
	for _, setting := range []string{"start=3", "stop=-1s", "pull=never", "exit-code=256", "begin=1s", "start.nobody=1s"} {
		got, problems := OfPod(samplePod(setting))
		key, _, _ := strings.Cut(setting, "=")
		if len(problems) != 1 || !strings.Contains(problems[0].Error(), Prefix+key+":") {
			t.Errorf("%s: problems are %v", setting, problems)
		}
		if got["limited"] != defaults["limited"] {
			t.Errorf("%s changed the behavior to %+v", setting, got["limited"])
		}
	}
}

func TestShutdownWindow(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		settings        string
		total, critical time.Duration
		faulty          bool
	}{
		{"", 30 * s, 15 * s, false},
		{"shutdown-grace=120s", 120 * s, 15 * s, false},
		{"shutdown-grace=4s", 4 * s, 2 * s, false},
		{"shutdown-grace=4s shutdown-grace-critical=0s", 4 * s, 0, false},
		{"shutdown-grace=4s shutdown-grace-critical=5s", 4 * s, 2 * s, true},
		{"shutdown-grace=soon", 30 * s, 15 * s, true},
	} {
		got, problems := OfNode(&corev1.Node{ObjectMeta: annotated(c.settings)})
		if got.ShutdownGrace != c.total || got.ShutdownGraceCritical != c.critical || (len(problems) > 0) != c.faulty {
			t.Errorf("%q gave %+v and %v", c.settings, got, errors.Join(problems...))
		}
	}
}
