apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: shop}
spec: {replicas: 4, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: lender}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lender}
spec:
  replicas: 0
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: app, resources: {requests: {cpu: 125m}}, env: [{name: TOKEN, value: hunter2}]}]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec: {scaleTargetRef: {name: worker}, triggers: [{metadata: {host: hunter2}}]}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train}
spec:
  failurePolicy:
    maxRestarts: 1
    rules: [{action: RestartJobSetAndIgnoreMaxRestarts, onJobFailureReasons: [PodFailurePolicy]}]
  replicatedJobs:
  - name: head
    template:
      spec:
        podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget}]}]}
        template: {spec: {containers: [{name: head, args: [hunter2]}]}}
  - name: hands
    replicas: 2
    template:
      spec: {backoffLimit: 0, parallelism: 3, template: {spec: {containers: [{name: hand}]}}}
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main}
spec: {replicas: 2, shards: 2, remoteWrite: [{url: "https://me:hunter2@metrics.example"}]}
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders}
spec: {instances: 3, storage: {storageClass: fast}, replica: {enabled: true}}
---
apiVersion: autoscaling.x-k8s.io/v1alpha1
kind: StartupCPUBoost
metadata: {name: warm}
selector: {matchLabels: {app: shop}}
spec:
  resourcePolicy:
    containerPolicies: [{matchContainers: {type: RegexName, value: ^ap}, percentageIncrease: {value: 50}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: cheap}
spec:
  template:
    spec:
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot], minValues: 1}]
---
apiVersion: cloud.google.com/v1
kind: ComputeClass
metadata: {name: thrifty}
spec:
  priorities: [{machineType: n4-standard-8, spot: true, location: {zones: [a]}}]
  activeMigration: {optimizeRulePriority: true}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
parameters: {type: pd-ssd, replication-type: regional-pd, key: hunter2}
