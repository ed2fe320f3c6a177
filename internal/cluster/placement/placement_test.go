package placement_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/spotchaos/spotchaos/internal/cluster/placement"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

const spotLabel = "cloud.google.com/gke-spot"

// world builds a cluster.
type world struct {
	testing.TB
	cluster *snapshot.Cluster
	reducer snapshot.Reducer
}

func newWorld(t testing.TB) *world { return &world{TB: t, cluster: snapshot.New()} }

func (w *world) add(object runtime.Object) {
	meta := object.(metav1.Object)
	meta.SetUID(types.UID(fmt.Sprintf("%T/%s", object, meta.GetName())))
	change, _ := w.reducer.Reduce(object)
	w.cluster.Apply(change)
}

func (w *world) node(name, zone, cpu string, edits ...func(*corev1.Node)) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname: name, corev1.LabelTopologyZone: zone,
	}}}
	node.Status.Allocatable = corev1.ResourceList{
		"cpu": resource.MustParse(cpu), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110"),
	}
	for _, edit := range edits {
		edit(node)
	}
	w.add(node)
}

func spot(node *corev1.Node) { node.Labels[spotLabel] = "true" }

// pods adds one pod of an app to each of the nodes.
func (w *world) pods(app, spec string, nodes ...string) {
	w.Helper()
	var parsed corev1.PodSpec
	if err := yaml.UnmarshalStrict([]byte(spec), &parsed); err != nil {
		w.Fatal(err)
	}
	for i, node := range nodes {
		pod := &corev1.Pod{Spec: parsed, ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprintf("%s-%d", app, i), Labels: map[string]string{"app": app},
			OwnerReferences: []metav1.OwnerReference{
				{Kind: "ReplicaSet", Name: app, UID: types.UID(app), Controller: new(true)},
			},
		}}
		pod.Spec.NodeName = node
		w.add(pod)
	}
}

func (w *world) model() *placement.Model { return placement.New(snapshot.NewIndex(w.cluster)) }

func (w *world) lose(nodes ...string) placement.Outcome {
	m := w.model()
	return m.Place(placement.Loss{Gone: nodes, Pods: m.Displaced(nodes...)})
}

func (w *world) drain(nodes ...string) placement.Outcome {
	m := w.model()
	return m.Place(placement.Loss{Cordoned: nodes, Pods: m.Displaced(nodes...)})
}

func cpu(amount string) string {
	return "containers: [{name: app, resources: {requests: {cpu: " + amount + "}}}]\n"
}

func spread(app, key, more string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: "+
		"DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, %s}]\n", key, app, more)
}

func affinity(kind, app, key string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: "+
		"%s, labelSelector: {matchLabels: {app: %s}}}]}}\n", kind, key, app)
}

// expect checks the verdict, and returns the first placement that has it.
func expect(t *testing.T, outcome placement.Outcome, verdict placement.Verdict, why string) placement.Placement {
	t.Helper()
	worst := outcome.Placements[slices.IndexFunc(outcome.Placements, func(p placement.Placement) bool {
		return p.Verdict == outcome.Verdict
	})]
	if outcome.Verdict != verdict || worst.Why() != why {
		t.Fatalf("got %v: %s\nwant %v: %s", outcome.Verdict, worst.Why(), verdict, why)
	}
	return worst
}

func TestSidecarsCountAndTheSpotSelectorRulesOutTheFallback(t *testing.T) {
	w := newWorld(t)
	w.node("spot-1", "a", "2", spot)
	w.node("spot-2", "a", "1", spot)
	w.node("steady", "a", "8")
	w.pods("web", cpu("800m")+`
nodeSelector: {cloud.google.com/gke-spot: "true"}
initContainers:
- {name: init, resources: {requests: {cpu: 500m}}}
- {name: proxy, restartPolicy: Always, resources: {requests: {cpu: 300m}}}`, "spot-1")

	p := expect(t, w.lose("spot-1"), placement.No, "it needs 1100m of CPU, and is 100m short on spot-2; "+
		"its spot selector (cloud.google.com/gke-spot=true) rules out steady, where there is room")
	if r := p.Reasons; r[0].Kind != placement.Resource || r[0].Needs != 1100 || r[0].Short != 100 || !r[1].SpotOnly {
		t.Errorf("reasons: %+v", r)
	}
}

func TestAVolumeKeepsItsPodInItsZone(t *testing.T) {
	for name, tie := range map[string]string{
		"affinity": "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " +
			"topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}}",
		"label": "metadata: {labels: {failure-domain.beta.kubernetes.io/zone: a}}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", "a", "2")
			w.node("n2", "b", "2")
			w.pods("db", "volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]", "n1")
			expect(t, w.lose("n1"), placement.Unsure,
				"the volume of its PVC data-db-0 could not be read, and may be tied to a zone")

			volume := &corev1.PersistentVolume{}
			if err := yaml.Unmarshal([]byte(tie), volume); err != nil {
				t.Fatal(err)
			}
			volume.Name = "pv"
			w.add(volume)
			w.add(&corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data-db-0"},
				Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "pv"},
			})
			p := expect(t, w.lose("n1"), placement.No,
				"the volume of its PVC data-db-0 is in zone a, so it cannot be attached to n2")
			if r := p.Reasons[0]; r.Kind != placement.Volume || r.Subject != "data-db-0" || r.Zone != "a" {
				t.Errorf("reason: %+v", r)
			}
		})
	}
}

func TestACordonedNodeIsStillASpreadDomain(t *testing.T) {
	build := func(more string) *world {
		w := newWorld(t)
		for _, name := range []string{"n1", "n2", "n3"} {
			w.node(name, "a", "2")
		}
		w.pods("web", spread("web", corev1.LabelHostname, more), "n1", "n2", "n3")
		return w
	}
	const why = "its spread over kubernetes.io/hostname (maxSkew 1) rules out n2 and n3, because it still counts " +
		"n1, where no pod can be scheduled"
	if p := expect(t, build("").drain("n1"), placement.No, why); !slices.Equal(p.Reasons[0].Cordoned, []string{"n1"}) {
		t.Errorf("reason: %+v", p.Reasons[0])
	}
	expect(t, build("").lose("n1"), placement.Yes, "")
	expect(t, build("nodeTaintsPolicy: Honor").drain("n1"), placement.Yes, "")
	expect(t, build("minDomains: 3").lose("n1"), placement.No,
		"its spread over kubernetes.io/hostname (maxSkew 1) rules out n2 and n3, because there are fewer domains than "+
			"its minDomains of 3")

	pending := build("")
	pending.node("n1", "a", "2", func(n *corev1.Node) { n.Spec.Unschedulable = true })
	pending.pods("web", spread("web", corev1.LabelHostname, ""), "")
	if p := pending.model().Explain(pending.cluster.Pods.Named("shop", "web-0")); p.Why() != why {
		t.Errorf("the Pending replacement: %s", p.Why())
	}
}

func TestEachRuleIsNamed(t *testing.T) {
	const port = "containers: [{name: app, ports: [{containerPort: 80, hostPort: 80}]}]"
	for name, c := range map[string]struct {
		moving, staying string
		edit            func(*corev1.Node)
		verdict         placement.Verdict
		why             string
	}{
		"room":      {moving: cpu("1"), staying: cpu("1")},
		"host port": {moving: port, staying: port, verdict: placement.No, why: "host port 80 is taken on n2"},
		"other protocol": {
			moving: port, staying: "containers: [{name: app, ports: [{containerPort: 80, hostPort: 80, protocol: UDP}]}]",
		},
		"own anti-affinity": {
			moving:  affinity("podAntiAffinity", "db", corev1.LabelHostname),
			verdict: placement.No, why: "pod anti-affinity by kubernetes.io/hostname rules out n2",
		},
		"another's anti-affinity": {
			staying: affinity("podAntiAffinity", "web", corev1.LabelTopologyZone),
			verdict: placement.No, why: "pod anti-affinity by topology.kubernetes.io/zone rules out n2",
		},
		"affinity met":    {moving: affinity("podAffinity", "db", corev1.LabelHostname)},
		"affinity to own": {moving: affinity("podAffinity", "web", corev1.LabelHostname)},
		"affinity unmet": {
			moving:  affinity("podAffinity", "cache", corev1.LabelHostname),
			verdict: placement.No, why: "its pod affinity by kubernetes.io/hostname finds no matching pod for n2",
		},
		"taint": {
			edit: func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
			},
			verdict: placement.No, why: "it does not tolerate the taint gpu:NoSchedule on n2",
		},
		"pod limit": {
			edit:    func(n *corev1.Node) { n.Status.Allocatable["pods"] = resource.MustParse("1") },
			verdict: placement.No, why: "the pod limit is reached on n2",
		},
		"not ready": {
			edit: func(n *corev1.Node) {
				n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
			},
			verdict: placement.No, why: "no schedulable node is left",
		},
		"device": {
			moving:  "containers: [{name: app, resources: {requests: {nvidia.com/gpu: 1}}}]",
			verdict: placement.No, why: "it needs 1 of nvidia.com/gpu, and is 1 short on n2",
		},
		"preemption": {
			moving: cpu("2") + "priority: 10", staying: cpu("1"), verdict: placement.Unsure,
			why: "it needs 2000m of CPU, and is 1000m short on n2; it would preempt shop/db-0 on n2",
		},
		"too large even so": {
			moving: cpu("3") + "priority: 10", staying: cpu("1"), verdict: placement.No,
			why: "it needs 3000m of CPU, and is 2000m short on n2",
		},
		"another scheduler": {
			moving: "schedulerName: volcano", verdict: placement.Unsure,
			why: `the scheduler "volcano" places it, and its rules are not known`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", "a", "4", func(n *corev1.Node) { n.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("1") })
			w.node("n2", "b", "2")
			if c.edit != nil {
				w.node("n2", "b", "2", c.edit)
			}
			w.pods("web", c.moving, "n1")
			w.pods("db", c.staying, "n2")
			expect(t, w.lose("n1"), c.verdict, c.why)
		})
	}
}

func TestWhatAPodsSpecDoesNotShowIsADoubt(t *testing.T) {
	w := newWorld(t)
	w.node("n1", "a", "4")
	w.node("n2", "a", "1")
	w.pods("web", cpu("500m"), "n1")
	asWritten := corev1.PodSpec{
		Containers: []corev1.Container{
			{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("2")}}},
		},
	}
	w.cluster.Apply(snapshot.Change{Workload: &snapshot.Workload{
		Meta: snapshot.Meta{UID: "web"}, Kind: snapshot.KindReplicaSet,
		Template: w.reducer.Template(&corev1.PodTemplateSpec{Spec: asWritten}),
	}})
	expect(t, w.lose("n1"), placement.Unsure,
		"it requests less than its owner's template, and its replacement may get the template's larger requests")

	w = newWorld(t)
	w.node("n1", "a", "4")
	w.node("n2", "a", "4")
	w.pods("model", "containers: [{resources: {requests: {example.test/gpu: 1}}}]", "n1")
	expect(t, w.lose("n1"), placement.Unsure,
		"it needs 1 of example.test/gpu, and is 1 short on n2; "+
			"it has a device that its node does not list, and which is not counted")
}

func TestAPodsOwnLimitStandsForItsRequest(t *testing.T) {
	for containers, want := range map[string]int64{
		"[{name: main}]": 4000, "[{name: main, resources: {requests: {cpu: 1}}}]": 1000,
	} {
		w := newWorld(t)
		w.pods("web", "{resources: {limits: {cpu: 4}}, containers: "+containers+"}", "n1")
		if requests := placement.Requests(&w.cluster.Pods.Sorted()[0].Spec.PodSpec); requests.Cpu().MilliValue() != want {
			t.Errorf("with the containers %s it requests %s of CPU, want %dm", containers, requests.Cpu(), want)
		}
	}
}

func TestAPackingThatNeedsLuckIsNotAFit(t *testing.T) {
	w := newWorld(t)
	w.node("n1", "a", "4")
	w.node("n2", "a", "2")
	w.node("n3", "a", "1")
	w.pods("large", cpu("2"), "n1")
	w.pods("small", cpu("1"), "n1") // on n2, it would shut the large one out
	expect(t, w.lose("n1"), placement.Unsure,
		"whether it finds room depends on where the scheduler puts the other pods first")
}

func TestManyPodsAreDecidedWithoutASearch(t *testing.T) {
	for pods, want := range map[int]placement.Verdict{40: placement.Yes, 41: placement.No} {
		w := newWorld(t)
		w.node("lost", "a", "64")
		for i := range 4 {
			w.node(fmt.Sprint("n", i), "a", "1050m")
		}
		w.pods("web", cpu("100m"), slices.Repeat([]string{"lost"}, pods)...)
		if got := w.lose("lost").Verdict; got != want {
			t.Errorf("%d pods in 40 places: %v", pods, got)
		}
	}
}

func BenchmarkEachOf1000Nodes(b *testing.B) {
	w := newWorld(b)
	for i := range 1000 {
		w.node(fmt.Sprint("n", i), fmt.Sprint("z", i%3), "4")
	}
	for app := range 3000 {
		name, spec := fmt.Sprint("app", app), cpu(fmt.Sprint(50+app%100, "m"))
		if app%3 == 0 {
			spec += spread(name, corev1.LabelTopologyZone, "") + affinity("podAntiAffinity", name, corev1.LabelHostname)
		}
		var nodes []string
		for replica := range 10 {
			nodes = append(nodes, fmt.Sprint("n", (app*10+replica)%1000))
		}
		w.pods(name, spec, nodes...)
	}
	for b.Loop() {
		m := w.model()
		for _, node := range w.cluster.Nodes {
			m.Place(placement.Loss{Gone: []string{node.Name}, Pods: m.Displaced(node.Name)})
		}
	}
}
