package lint_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/spotchaos/spotchaos/internal/analysis/lint"
	"github.com/spotchaos/spotchaos/internal/analysis/patch"
	"github.com/spotchaos/spotchaos/internal/analysis/rule"
	. "github.com/spotchaos/spotchaos/internal/testutil/ruletest"
)

// hooked is a sound workload with another preStop hook, or with none.
func hooked(a App, hook string) string {
	if hook != "" {
		hook = "lifecycle: {preStop: {" + hook + "}}, "
	}
	return strings.Replace(sound(a), Paused, hook, 1)
}

func byShell(text string) string { return `exec: {command: [/bin/sh, -c, "` + text + `"]}` }

func withContainer(manifests, container string) string {
	return strings.Replace(manifests, "}]}}}", "}, {"+container+"}]}}}", 1)
}

func TestWhatCountsAsAPause(t *testing.T) {
	tooLong := func(name, manifests string) checkCase {
		return checkCase{
			name: name, manifests: manifests, cloud: "gke", status: rule.Fixable, findings: "error shutdown-too-long",
			says: Says("sleeps 20s"),
		}
	}
	noPause := func(name, manifests string, phrases ...string) checkCase {
		return checkCase{name: name, manifests: manifests, status: rule.Fixable, findings: "warning no-prestop", says: phrases}
	}
	runChecks(t, []checkCase{
		tooLong("a sleep after a command", hooked(App{}, byShell("touch /tmp/draining; sleep 20"))),
		tooLong("a sleep by a variable", hooked(App{Fields: `env: [{name: PAUSE, value: "20"}]`}, byShell("sleep $PAUSE"))),
		noPause("no shell", hooked(App{Image: "envoy:distroless-v1"}, byShell("sleep 8")), "probably cannot run",
			"native lifecycle.preStop sleep of 8 seconds"),
		noPause("no wait", hooked(App{}, byShell("touch /tmp/draining")), "does not wait"),
		noPause("a stop first", hooked(App{}, byShell("nginx -s quit; sleep 5")), "stops the program before"),
		{name: "a script", manifests: hooked(App{}, byShell("/drain.sh")), status: rule.Ready, findings: "info prestop-unknown"},
		{name: "a request", manifests: hooked(App{}, "httpGet: {port: 1}"), status: rule.Ready, findings: "info prestop-unknown"},
	})
}

func TestThePauseFitsTheClients(t *testing.T) {
	const backend = "{service: {name: web, port: {number: 8080}}}"
	ingress := func(annotations, spec string) string {
		return "---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: in, namespace: default, " +
			"annotations: {" + annotations + "}}, spec: {" + spec + "}}\n"
	}
	alb := ingress("alb.ingress.kubernetes.io/target-type: ip", "defaultBackend: "+backend)
	serviceWith := func(manifests, fields string) string {
		return strings.Replace(manifests, Service("default/web", "web"),
			Object("v1", "Service", "default/web", "spec: {"+fields+", selector: {app: web}, ports: [{port: 8080}]}"), 1)
	}
	tooShort := func(name, manifests string, phrases ...string) checkCase {
		return checkCase{
			name: name, manifests: manifests, status: rule.Fixable, findings: "warning prestop-too-short", says: phrases,
		}
	}
	runChecks(t, []checkCase{
		tooShort("an ALB", sound(App{})+alb, "AWS load balancer", "does not fit in the notice"),
		tooShort("a TargetGroupBinding", sound(App{})+Object("elbv2.k8s.aws/v1beta1", "TargetGroupBinding", "default/in",
			"spec: {targetType: ip, serviceRef: {name: web}}"), "AWS load balancer"),
		tooShort("GKE's Ingress", sound(App{})+ingress("kubernetes.io/ingress.class: gce",
			"rules: [{http: {paths: [{backend: "+backend+"}]}}]"), "to 60 seconds"),
		tooShort("health checks", serviceWith(sound(App{}), "type: LoadBalancer, externalTrafficPolicy: Local"), "Local"),
		tooShort("DNS", serviceWith(sound(App{}), "clusterIP: None"), "DNS", "does not fit in the notice"),
		{name: "DNS and no hook", manifests: serviceWith(hooked(App{}, ""), "clusterIP: None"), status: rule.Fixable,
			findings: "warning no-prestop", says: Says("DNS", "30 seconds", "does not fit in the notice")},
		{name: "an ALB and no hook", manifests: hooked(App{}, "") + alb, cloud: "eks", status: rule.Fixable,
			findings: "info no-notice-handler, warning no-prestop",
			says:     Says("sleep of 30 seconds", "terminationGracePeriodSeconds to 60")},
		{name: "through kube-proxy", manifests: serviceWith(sound(App{}), "type: LoadBalancer"), status: rule.Ready},
		{name: "an Ingress in the cluster", status: rule.Ready,
			manifests: sound(App{}) + ingress("", "ingressClassName: nginx, defaultBackend: "+backend)},
		{name: "a headless Service for peers", status: rule.Ready, manifests: sound(App{}) +
			Object("v1", "Service", "default/peers", "spec: {clusterIP: None, selector: {app: web}, ports: [{port: 8080}]}")},
	})
}

func TestSidecarsOutliveTheProgram(t *testing.T) {
	const proxy = "name: sql, image: cloud-sql-proxy:2, "
	early := func(name, container string) checkCase {
		return checkCase{
			name: name, manifests: withContainer(sound(App{}), container), status: rule.Fixable,
			findings: "warning sidecar-stops-first", says: Says("10 seconds", "native sidecar"),
		}
	}
	runChecks(t, []checkCase{
		early("a proxy with no pause", proxy),
		early("a proxy with the same pause", proxy+Paused),
		early("a server with no pause", "name: php, image: php, ports: [{containerPort: 9000}]"),
		{name: "a delay by a flag", manifests: withContainer(sound(App{}), proxy+"args: [--min-sigterm-delay=9s]"),
			status: rule.Ready},
		{name: "an exporter", status: rule.Ready,
			manifests: withContainer(sound(App{}), "name: stats, image: exporter, ports: [{containerPort: 9102}]")},
		{name: "a native sidecar", status: rule.Ready,
			manifests: sound(App{PodSpec: "initContainers: [{" + proxy + "restartPolicy: Always}], "})},
	})

	manifests := withContainer(hooked(App{}, ""), proxy)
	_, findings := checkCase{}.run(t, manifests)
	if _, left := (checkCase{}).run(t, Applied(t, manifests, findings[0].FixYAML)); len(left) > 0 {
		t.Errorf("the fix of no-prestop leaves %+v", left)
	}
}

func TestThePauseOfAServerWithDataIsLeftToTheUser(t *testing.T) {
	onClaim := func(image, folder string) App {
		return App{Image: image, PodSpec: "volumes: [{name: v, persistentVolumeClaim: {claimName: v}}], ",
			Fields: "volumeMounts: [{name: v, mountPath: " + folder + "}]"}
	}
	// The reason is empty where the pause may be added unasked.
	for manifests, reason := range map[string]string{
		hooked(onClaim("cockroach", "/cockroach/cockroach-data"), ""): "CockroachDB needs it",
		hooked(onClaim("redis", "/data"), ""):                         "Redis needs it",
		hooked(App{Image: "redis"}, ""):                               "That replaces its pods",
		hooked(App{}, ""):                                             "",
	} {
		_, findings := lint.Check(lint.Input{Index: Load(t, manifests)})
		i := slices.IndexFunc(findings, func(f *lint.Finding) bool { return f.Rule == "no-prestop" })
		if i < 0 {
			t.Errorf("there is no finding no-prestop for\n%s", manifests)
			continue
		}
		f := findings[i]
		automatic := f.Patch != nil && f.Patch.Use == patch.Automatic
		if automatic != (reason == "") || !strings.Contains(f.Fix, reason) {
			t.Errorf("automatic is %v, with the advice %q, for\n%s", automatic, f.Fix, manifests)
		}
	}
}
