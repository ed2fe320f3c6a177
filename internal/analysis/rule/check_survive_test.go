package rule_test

import (
	"strings"
	"testing"

	"github.com/spotchaos/spotchaos/internal/analysis/rule"
)

func TestWillItSurvive(t *testing.T) {
	unguarded := app{replicas: 3, podSpec: apart}.String()
	scaler := func(least string) string {
		return object("autoscaling/v2", "HorizontalPodAutoscaler", "default/web",
			"spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 9, minReplicas: "+least+"}")
	}
	byExpression := budget("default/a",
		"maxUnavailable: 1, selector: {matchExpressions: [{key: app, operator: In, values: [api, web]}]}")
	everything := budget("default/b", "maxUnavailable: 1, selector: {}")
	replace := func(old, new string) string { return strings.Replace(sound(app{}), old, new, 1) }
	job := func(spec string) string {
		return app{kind: "Job", spec: spec, podSpec: "restartPolicy: Never, "}.String()
	}
	const nowhere = `nodeSelector: {` + spot + `}, `

	runChecks(t, []checkCase{
		{name: "an expression covers", manifests: unguarded + byExpression, status: rule.Ready},
		{name: "an empty selector covers", manifests: unguarded + everything, status: rule.Ready},
		{
			name: "no selector does not", manifests: unguarded + budget("default/c", "maxUnavailable: 1"),
			status: rule.Fixable, findings: "warning budget-missing",
		},
		{
			name:      "another tier does not",
			manifests: unguarded + budget("default/d", "maxUnavailable: 1, selector: {matchLabels: {app: web, tier: be}}"),
			status:    rule.Fixable, findings: "warning budget-missing",
		},
		{
			name:      "another namespace does not",
			manifests: unguarded + budget("other/e", "maxUnavailable: 1, selector: {matchLabels: {app: web}}"),
			status:    rule.Fixable, findings: "warning budget-missing",
		},
		{
			name: "both overlap", manifests: unguarded + byExpression + everything, status: rule.Fixable,
			findings: "error budget-overlap", says: says("a, b", "blocks every eviction"),
		},
		{
			name: "80% of 3 allows none", manifests: unguarded + webBudget("minAvailable: 80%"),
			status: rule.Fixable, findings: "error budget-blocks", says: says("needs 3 of 3"),
		},
		{name: "50% of 3 allows two", manifests: unguarded + webBudget("maxUnavailable: 50%"), status: rule.Ready},
		{
			name:      "an autoscaler's floor of 4",
			manifests: app{podSpec: apart}.String() + scaler("4") + webBudget("minAvailable: 3"), status: rule.Ready,
		},
		{
			name: "an autoscaler's floor of 1", manifests: app{}.String() + scaler("1"), status: rule.Fixable,
			findings: "warning lone-replica", says: says("fall to one replica"),
		},
		{name: "a PDB over two workloads", status: rule.Ready,
			manifests: unguarded + app{name: "api", annotations: "spotchaos.io/role: worker"}.String() +
				budget("default/all", "minAvailable: 3, selector: {}")},
		{
			name: "a PDB with no limit", manifests: unguarded + webBudget("unhealthyPodEvictionPolicy: AlwaysAllow"),
			status: rule.Fixable, findings: "error budget-blocks", says: says("sets neither"),
		},
		{name: "maxUnavailable over a Job", manifests: job("parallelism: 3,") + webBudget("maxUnavailable: 1"),
			status:   rule.Fixable,
			findings: "error budget-blocks, info job-retries", says: says("needs a replica count")},
		{name: "a PDB that its controller cannot work out", status: rule.Fixable, findings: "error budget-blocks",
			says: says("needs a replica count"),
			manifests: unguarded + webBudget("maxUnavailable: 1") +
				`status: {conditions: [{type: DisruptionAllowed, status: "False", reason: SyncFailed}]}`},
		{
			name: "a PDB that allows all", manifests: unguarded + webBudget("minAvailable: 0"), status: rule.Fixable,
			findings: "warning budget-missing",
		},
		{
			name:      "a lone replica that serves",
			manifests: app{fields: probed + paused}.String() + service("default/web", "web"), status: rule.Fixable,
			findings: "error lone-replica",
		},
		{
			name: "scaled to zero", manifests: app{spec: "replicas: 0,"}.String(), status: rule.Unknown,
			findings: "info lone-replica",
		},
		{name: "no spread", manifests: replace(apart, ""), status: rule.Fixable, findings: "warning replicas-together"},
		{
			name:      "a spread of other pods",
			manifests: replace("labelSelector: {matchLabels: {app: web}}", "labelSelector: {matchLabels: {app: api}}"),
			status:    rule.Fixable, findings: "warning replicas-together",
		},
		{
			name: "a spread that counts lost nodes", manifests: replace("ScheduleAnyway", "DoNotSchedule"),
			status: rule.Ready, findings: "info spread-blocks",
		},
		{
			name: "no readiness probe", manifests: replace("readinessProbe: {tcpSocket: {port: 8080}}, ", ""),
			status: rule.Fixable, findings: "warning no-readiness",
		},
		{name: "no preStop", manifests: replace(paused, ""), status: rule.Fixable, findings: "warning no-prestop"},
		{
			name:      "no preStop and a short grace",
			manifests: strings.Replace(sound(app{podSpec: "terminationGracePeriodSeconds: 5, "}), paused, "", 1),
			status:    rule.Fixable, findings: "warning no-prestop", says: says("to 10"),
		},
		{
			name: "a sleep by exec", manifests: replace("sleep: {seconds: 5}", `exec: {command: [sh, -c, "sleep 5"]}`),
			status: rule.Ready,
		},
		{
			name: "a preStop of 20 s on GKE", cloud: "gke",
			manifests: replace("sleep: {seconds: 5}", `exec: {command: [sleep, "20"]}`), status: rule.Fixable,
			findings: "error shutdown-too-long",
		},
		{
			name: "a preStop of 20 s on EKS", cloud: "eks", manifests: replace("seconds: 5", "seconds: 20"),
			status: rule.Ready, findings: "info no-notice-handler",
		},
		{
			name: "a grace of 25 s on GKE", cloud: "gke",
			manifests: sound(app{podSpec: "terminationGracePeriodSeconds: 25, "}), status: rule.Fixable,
			findings: "warning shutdown-too-long",
		},
		{name: "a class that extends the notice", cloud: "gke", status: rule.Ready,
			manifests: sound(app{
				podSpec: "terminationGracePeriodSeconds: 90, nodeSelector: {cloud.google.com/compute-class: cheap}, ",
			}) +
				class("whenUnsatisfiable: ScaleUpAnyway, activeMigration: {optimizeRulePriority: true}, priorities: "+
					"[{spot: true, nodeSystemConfig: {kubeletConfig: {shutdownGracePeriodSeconds: 120}}}]")},
		{name: "no retry", manifests: job("backoffLimit: 0,"), status: rule.Fixable, findings: "error job-retries"},
		{
			name: "disruptions ignored",
			manifests: job("backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: " +
				"DisruptionTarget}]}]},"), status: rule.Ready,
		},
		{name: "an exit code fails the Job first", status: rule.Fixable, findings: "error job-retries",
			manifests: job(`podFailurePolicy: {rules: [
  {action: FailJob, onExitCodes: {operator: NotIn, values: [42]}}, {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]},`)},
		{
			name: "both signals ignored", status: rule.Ready,
			manifests: job("backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: " +
				"In, values: [137, 143]}}]},"),
		},
		{name: "only SIGTERM ignored", status: rule.Fixable, findings: "error job-retries",
			manifests: job("backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: " +
				"In, values: [143]}}]},")},
		{name: "a Job that retries", manifests: job(""), status: rule.Ready, findings: "info job-retries"},
		{name: "the only node of a disk's zone", status: rule.Unsuitable,
			findings: "error unreplicated-state, error volume-zone", says: says("PVC data", "zone a"),
			manifests: app{kind: "StatefulSet", podSpec: mountsClaim}.on("n1") + zonalClaim + node("n1", spot+zone("a"),
				"") + node("n2", spot+zone("b"), "") + node("n3", "", "")},
		{name: "a disk zoned by its label alone", status: rule.Unsuitable,
			findings: "error unreplicated-state, error volume-zone", says: says("zone a"),
			manifests: app{kind: "StatefulSet", podSpec: mountsClaim}.on("n1") + node("n1", spot+zone("a"), "") +
				node("n2", spot+zone("b"), "") + node("n3", "", "") +
				object("v1", "PersistentVolumeClaim", "default/data", "spec: {accessModes: [ReadWriteOnce], volumeName: disk}") +
				"---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, labels: " +
				"{topology.kubernetes.io/zone: a}}}\n"},
		{
			name: "a pin to spot", manifests: sound(app{podSpec: nowhere}), status: rule.Fixable,
			findings: "warning spot-only",
		},
		{name: "a pin to spot by affinity", status: rule.Fixable, findings: "warning spot-only",
			manifests: sound(app{podSpec: `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  {nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}, {key: kubernetes.io/arch, operator: In, values: [arm64]}]}]}}}, `})},
		{
			name: "AKS's taint", cloud: "aks",
			manifests: sound(app{podSpec: "tolerations: [{key: gpu, operator: Exists}], "}), status: rule.Fixable,
			findings: "warning untolerated-taint",
		},
		{name: "a pin to tainted spot nodes", status: rule.Fixable, findings: "error untolerated-taint, warning spot-only",
			manifests: sound(app{podSpec: nowhere}) +
				node("n1", spot, `taints: [{key: spot, value: "true", effect: NoSchedule}]`) + node("n2", "", "")},
	})
}
