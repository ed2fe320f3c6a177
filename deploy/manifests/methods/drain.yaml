# Generated from deploy/chart by deploy/generate.sh.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: spotchaos-scenario
  namespace: "spotchaos"
  labels:
    app.kubernetes.io/name: spotchaos
    app.kubernetes.io/instance: "spotchaos"
data:
  scenario.yaml: |
    apiVersion: spotchaos.io/v1
    kind: Scenario
    name: drain
    steps:
    - take:
        method: drain
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: spotchaos
    app.kubernetes.io/name: spotchaos
  name: spotchaos-drill-pods
rules:
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: spotchaos
    app.kubernetes.io/name: spotchaos
  name: spotchaos-drill-probe
rules:
  - {apiGroups: [""], resources: [services/proxy], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: spotchaos
    app.kubernetes.io/name: spotchaos
  name: spotchaos-drill-pods
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spotchaos-drill-pods}
subjects:
  - {kind: ServiceAccount, name: spotchaos-drill, namespace: "spotchaos"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: spotchaos
    app.kubernetes.io/name: spotchaos
  name: spotchaos-drill-probe
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spotchaos-drill-probe}
subjects:
  - {kind: ServiceAccount, name: spotchaos-drill, namespace: "spotchaos"}
