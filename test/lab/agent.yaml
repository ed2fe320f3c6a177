# A DaemonSet, which a real shutdown stops too.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {cloud.google.com/gke-spot: "true"}
      containers: [{name: main, image: lab.test/busybox:1, command: [sh, -c, 'trap exit TERM; sleep inf & wait']}]
