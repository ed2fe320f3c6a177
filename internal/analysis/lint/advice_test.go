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

// lone is one replica behind a Service, with nothing else to fix.
func lone(a App, port string) string {
	a.Fields = "ports: [" + port + "], readinessProbe: {tcpSocket: {port: 1}}, " + Paused + a.Fields
	return a.String() + Service("default/web", "web")
}

func TestNoReplicaIsAddedToWhatMustRunAlone(t *testing.T) {
	const web = "{containerPort: 8080}"
	for name, c := range map[string]struct {
		manifests string
		standing  rule.Status
	}{
		"MySQL in a team's own image": {
			lone(App{Fields: "env: [{name: MYSQL_DATABASE, value: x}]"}, "{name: mysql, containerPort: 3306}"), rule.Unknown,
		},
		"a database's port name":     {lone(App{}, "{name: postgres, containerPort: 6543}"), rule.Unknown},
		"the Recreate strategy":      {lone(App{Spec: "strategy: {type: Recreate},"}, web), rule.Unknown},
		"leader election turned off": {lone(App{Fields: `args: ["--leader-elect=false"]`}, web), rule.Unknown},
		"a claim for one node":       {lone(App{PodSpec: MountsClaim}, web) + ZonalClaim, rule.Unsuitable},
		"external-dns":               {lone(App{Image: "example.test/external-dns/external-dns:v1"}, web), rule.Fixable},
		"memcached": {
			lone(App{Kind: "StatefulSet", Image: "memcached:1"}, "{containerPort: 11211}"), rule.Fixable,
		},
		"a Redis cache": {
			lone(App{Image: "redis", Annotations: "spotchaos.io/role: stateless"}, "{containerPort: 6379}"), rule.Fixable,
		},
		"Grafana":            {lone(App{Image: "grafana/grafana"}, "{containerPort: 3000}"), rule.Unknown},
		"NATS":               {lone(App{Image: "nats:2"}, "{containerPort: 4222}"), rule.Unknown},
		"Kafka":              {lone(App{Image: "apache/kafka"}, "{containerPort: 9092}"), rule.Unsuitable},
		"Elasticsearch":      {lone(App{Image: "elasticsearch:9"}, "{containerPort: 9200}"), rule.Unsuitable},
		"a Thanos compactor": {lone(App{Image: "thanos/thanos", Fields: "args: [compact]"}, web), rule.Fixable},
		"Loki in one binary": {
			lone(App{Image: "grafana/loki", Fields: `args: ["-target=all"]`}, web), rule.Unsuitable,
		},
	} {
		status, findings := checkCase{cloud: "gke"}.run(t, c.manifests)
		if status != c.standing {
			t.Errorf("%s is %s, want %s", name, status, c.standing)
		}
		for _, f := range findings {
			if strings.Contains(f.FixYAML, "replicas:") || strings.Contains(f.Fix, "replicas to 2") {
				t.Errorf("%s is told: %s\n%s", name, f.Fix, f.FixYAML)
			}
		}
	}
}

func TestWhatMayRunTwiceIsToldTo(t *testing.T) {
	const web = "{containerPort: 8080}"
	told := func(name string, a App) checkCase {
		return checkCase{
			name: name, manifests: lone(a, web), status: rule.Fixable, findings: "error lone-replica",
			says: Says("replicas to 2"),
		}
	}
	runChecks(t, []checkCase{
		told("a client of MySQL", App{Fields: "env: [{name: MYSQL_HOST, value: db}, {name: MYSQL_DATABASE, value: x}]"}),
		told("a controller that elects a leader",
			App{Image: "example.test/web-controller", Fields: `args: ["--leader-elect"]`}),
		told("a Thanos querier", App{Image: "thanos/thanos", Fields: "args: [query]"}),
		told("Grafana on a database server",
			App{Image: "grafana/grafana", Fields: "env: [{name: GF_DATABASE_HOST, value: db}]"}),
	})
}

func TestOperatorsOfStateAreKnown(t *testing.T) {
	const pod = "template: {spec: {containers: [{name: ray, image: ray}]}}"
	for _, manifests := range []string{
		Object("kafka.strimzi.io/v1beta2", "Kafka", "default/web",
			"spec: {kafka: {replicas: 3, storage: {type: ephemeral}}}"),
		Object("acid.zalan.do/v1", "postgresql", "default/web", "spec: {numberOfInstances: 2, volume: {size: 1Gi}}"),
		Object("ray.io/v1", "RayCluster", "default/web", "spec: {headGroupSpec: {"+pod+"}}"),
	} {
		assessments, _ := lint.Check(lint.Input{Index: Load(t, manifests)})
		if len(assessments) == 0 || assessments[0].Status != rule.Unsuitable {
			t.Errorf("got %+v for\n%s", assessments, manifests)
		}
	}
}

func TestAdviceFitsTheCluster(t *testing.T) {
	const (
		inClass   = "nodeSelector: {cloud.google.com/compute-class: cheap}, "
		migrating = "whenUnsatisfiable: DoNotScaleUp, activeMigration: {optimizeRulePriority: true}, "
		offSpot   = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: cloud.google.com/gke-spot, operator: DoesNotExist}]}]}}}, `
		longSleep = "lifecycle: {preStop: {sleep: {seconds: 60}}}, "
		longGrace = "terminationGracePeriodSeconds: 90, "
	)
	shutdown := func(seconds string) string {
		return migrating + "priorityDefaults: {nodeSystemConfig: {kubeletConfig: {shutdownGracePeriodSeconds: " +
			seconds + "}}}, "
	}
	balancer := Object("v1", "Service", "default/web",
		"spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 8080}]}")
	pausedAt := func(count string) string {
		return "---\napiVersion: keda.sh/v1alpha1\nkind: ScaledObject\n" +
			"spec: {scaleTargetRef: {name: web}, minReplicaCount: 3}\n" +
			"metadata: {name: web, annotations: {autoscaling.keda.sh/paused-replicas: '" + count + "'}}\n"
	}
	twoServed := strings.Replace(sound(App{}), "}]}}}",
		"}, {name: metrics, image: exporter, ports: [{containerPort: 9102}]}]}}}", 1) +
		Object("v1", "Service", "default/metrics", "spec: {selector: {app: web}, ports: [{name: metrics, port: 9102}]}")

	runChecks(t, []checkCase{
		{name: "an autoscaler paused at one", manifests: sound(App{}) + pausedAt("1"), status: rule.Fixable,
			findings: "error lone-replica", says: Says("paused-replicas to 2")},
		{name: "an autoscaler paused at two", manifests: sound(App{}) + pausedAt("2"), status: rule.Ready},
		{name: "a DaemonSet that serves", cloud: "gke", status: rule.Fixable, findings: "error shutdown-too-long",
			says:      Says("Do not shorten"),
			manifests: App{Kind: "DaemonSet", PodSpec: longGrace, Fields: Probed + longSleep}.String() + balancer},
		{name: "a DaemonSet that is an agent", cloud: "gke", status: rule.Ready,
			manifests: App{Kind: "DaemonSet", PodSpec: longGrace, Fields: longSleep}.String()},
		{
			name: "pinned off spot", manifests: sound(App{PodSpec: offSpot}), status: rule.Fixable,
			findings: "info pinned-off-spot",
		},
		{
			name: "a sidecar that a Service reaches", manifests: twoServed, status: rule.Fixable,
			findings: "warning no-prestop", says: Says("container metrics"),
		},
		{name: "an injected Istio gateway", status: rule.Ready,
			manifests: strings.Replace(sound(App{Image: "auto"}), "readinessProbe: {tcpSocket: {port: 8080}}, ", "", 1)},
		{name: "a placeholder", status: rule.Ready,
			manifests: App{Replicas: 3, Image: "pause:3.10", PodSpec: "priorityClassName: low, "}.String() +
				Object("scheduling.k8s.io/v1", "PriorityClass", "low", "value: -1")},
		{
			name: "an opt-out with the wrong value", manifests: sound(App{Annotations: "spotchaos.io/opt-out: 'yes'"}),
			status: rule.Fixable, findings: "warning bad-annotation",
		},
		{
			name: "a misspelt opt-out", manifests: sound(App{Annotations: "spotchaos/optout: 'true'"}),
			status: rule.Fixable, findings: "warning bad-annotation",
		},
		{name: "state in a class", cloud: "gke", status: rule.Unsuitable, findings: "error unreplicated-state",
			says:      Says("select a ComputeClass"),
			manifests: App{Kind: "StatefulSet", PodSpec: inClass}.String()},
		{name: "a class and an affinity against spot", manifests: sound(App{PodSpec: inClass + offSpot}),
			status:   rule.Fixable,
			findings: "error class-label-conflict, info pinned-off-spot"},
		{name: "a shutdown time that GKE does not have", manifests: Class(shutdown("90") + "priorities: [{spot: true}]"),
			findings: "error class-invalid, warning no-fallback", says: Says("0, 30 or 120", "First move")},
		{name: "a shutdown time beside an on-demand rule",
			manifests: Class(shutdown("120") + "priorities: [{spot: true}, {spot: false}]"),
			findings:  "error class-invalid"},
		{name: "a node that is leaving", cloud: "gke", status: rule.Ready,
			manifests: sound(App{}) + Node("n1", Spot,
				"taints: [{key: autoscaling.gke.io/defrag-candidate, effect: NoSchedule}]") + Node("n2", "", "")},
	})
}

func TestASpreadOverNodesKeepsThePreferenceForZones(t *testing.T) {
	_, findings := checkCase{}.run(t, strings.Replace(sound(App{}), Apart, "", 1))
	if len(findings) != 1 || !strings.Contains(findings[0].FixYAML, "topology.kubernetes.io/zone") {
		t.Errorf("%+v", findings)
	}
}

func TestADoubtfulReplicaIsLeftToTheUser(t *testing.T) {
	const web = "{containerPort: 8080}"
	mounting := func(source, folder string) App {
		return App{PodSpec: "volumes: [{name: v, " + source + "}], ", Fields: "volumeMounts: [{name: v, mountPath: " + folder + "}]"}
	}
	vouched := mounting("emptyDir: {}", "/app/data")
	vouched.Annotations = "spotchaos.io/role: stateless"
	fromConfigMap := func(data string) string {
		return lone(App{Fields: "envFrom: [{configMapRef: {name: settings}}]"}, web) +
			Object("v1", "ConfigMap", "default/settings", "data: {"+data+"}")
	}
	// The reason is empty where the replica may be added unasked.
	for manifests, reason := range map[string]string{
		withContainer(lone(App{}, web), "name: tasks, image: web, command: [celery, -A, x, beat]"): "move the container tasks",
		withContainer(lone(App{}, web), "name: celery-beat, image: web"):                           "move the container celery-beat",
		lone(App{Fields: `command: [sh, -c, "crond && serve"]`}, web):                              "runs a scheduler",
		lone(mounting("emptyDir: {}", "/app/data"), web):                                           "emptyDir at /app/data",
		lone(mounting("hostPath: {path: /x}", "/x"), web):                                          "hostPath at /x",
		lone(App{Fields: "env: [{name: DB, value: 'sqlite:///x'}]"}, web):                          "SQLite",
		lone(App{}, "{containerPort: 8080, hostPort: 80}"):                                         "host port",
		withContainer(lone(App{}, web), "name: filebeat, image: filebeat"):                         "",
		lone(mounting("emptyDir: {}", "/tmp"), web):                                                "",
		lone(vouched, web): "",

		lone(App{Fields: "env: [{name: KAFKA_TOPICS_TRADES, value: trades}]"}, web):                                    "name a topic",
		strings.Replace(lone(App{}, web), "containerPort: 8080", "containerPort: 8761", 1):                             "the port of Eureka",
		lone(App{Fields: "env: [{name: URL, value: 'jdbc:hsqldb:mem:test'}]"}, web):                                    "an embedded database",
		lone(App{Fields: "env: [{name: URL, value: 'jdbc:derby:pets'}]"}, web):                                         "an embedded database",
		lone(App{Fields: "env: [{name: URL, value: 'jdbc:derby://db/pets'}]"}, web):                                    "",
		lone(App{Fields: "env: [{name: OAUTH_CONSUMER_KEY, value: x}]"}, web):                                          "",
		strings.Replace(lone(App{}, web), "name: main", "name: backend", 1):                                            "called a backend",
		strings.Replace(lone(App{Fields: "env: [{name: DB_HOST, value: db}]"}, web), "name: main", "name: backend", 1): "",
		lone(App{Fields: "env: [{name: SESSION_STORE, value: memory}]"}, web):                                          "a store in memory",
		lone(App{Fields: "env: [{name: CACHE_STORE, value: memory}]"}, web):                                            "",
		fromConfigMap("CART_PERSISTENCE_PROVIDER: in-memory"):                                                          "a store in memory",
		fromConfigMap("CART_PERSISTENCE_PROVIDER: dynamodb"):                                                           "",
		lone(App{Image: "fluxcd/flagger-loadtester"}, web):                                                             "its own gates",
		fromConfigMap("DB: 'sqlite:///x'"):                                                                             "SQLite",

		withContainer(lone(App{PodSpec: "volumes: [{name: v, emptyDir: {}}], "}, web),
			"name: istio-proxy, image: proxyv2, volumeMounts: [{name: v, mountPath: /var/lib/istio/data}]"): "",
	} {
		_, findings := lint.Check(lint.Input{Index: Load(t, manifests)})
		f := findings[slices.IndexFunc(findings, func(f *lint.Finding) bool { return f.Rule == "lone-replica" })]
		automatic := f.Patch != nil && f.Patch.Use == patch.Automatic
		if automatic != (reason == "") || !strings.Contains(f.Fix, reason) {
			t.Errorf("automatic is %v, with the advice %q, for\n%s", automatic, f.Fix, manifests)
		}
	}
}

func TestNoFixRestartsAPodThatWouldLoseItsDatabase(t *testing.T) {
	for setting, restarts := range map[string]bool{
		"{name: URL, value: 'jdbc:hsqldb:mem:test'}":        false,
		"{name: JPA_HIBERNATE_DDL_AUTO, value: create}":     false,
		"{name: SPRING_JPA_HIBERNATE_DDLAUTO, value: none}": true,
	} {
		manifests := strings.Replace(sound(App{Fields: "env: [" + setting + "]"}), Paused, "", 1)
		_, findings := lint.Check(lint.Input{Index: Load(t, manifests)})
		f := findings[slices.IndexFunc(findings, func(f *lint.Finding) bool { return f.Rule == "no-prestop" })]
		isUnknown := slices.ContainsFunc(findings, func(f *lint.Finding) bool { return f.Rule == "unknown-state" })
		if (f.Patch != nil) != restarts || isUnknown == restarts {
			t.Errorf("%s: %+v", setting, findings)
		}
	}
}

func TestASpreadStrandsNoPod(t *testing.T) {
	for _, manifests := range []string{strings.Replace(sound(App{}), Apart, "", 1), lone(App{}, "{containerPort: 8080}")} {
		_, findings := checkCase{}.run(t, manifests)
		if fix := findings[0].FixYAML; !strings.Contains(fix, "ScheduleAnyway") || strings.Contains(fix, "DoNotSchedule") {
			t.Error(fix)
		}
	}
}

func TestReplicasThatCannotShareANode(t *testing.T) {
	unspread := func(a App) string { return strings.Replace(sound(a), Apart, "", 1) }
	large := unspread(App{Fields: "resources: {requests: {cpu: 3}}"})
	nodeOf := func(cpu string) string {
		return "---\n{apiVersion: v1, kind: Node, metadata: {name: n" + cpu + "}, status: {allocatable: {cpu: " + cpu + "}}}\n"
	}
	runChecks(t, []checkCase{
		{name: "the host's network", manifests: unspread(App{PodSpec: "hostNetwork: true, "}), status: rule.Ready},
		{name: "more than half a node", manifests: large + nodeOf("4"), status: rule.Ready},
		{name: "one node has room for two", manifests: large + nodeOf("4") + nodeOf("8"), status: rule.Fixable,
			findings: "warning replicas-together"},
	})
}
