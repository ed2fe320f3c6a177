# For each platform: the node labels that show it is in use, and the affinity that keeps a pod off its spot nodes.
gke:
  labels: [cloud.google.com/gke-nodepool]
  notSpot:
    - {key: cloud.google.com/gke-spot, operator: NotIn, values: ["true"]}
    - {key: cloud.google.com/gke-preemptible, operator: NotIn, values: ["true"]}
    - {key: cloud.google.com/gke-provisioning, operator: NotIn, values: [spot, preemptible]}
gke-autopilot:
  notSpot:
    - {key: cloud.google.com/gke-spot, operator: NotIn, values: ["true"]}
eks:
  labels: [eks.amazonaws.com/nodegroup]
  notSpot:
    - {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
karpenter:
  labels: [karpenter.sh/nodepool]
  notSpot:
    - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
kops:
  labels: [kops.k8s.io/instancegroup]
  notSpot:
    - {key: node-role.kubernetes.io/spot-worker, operator: NotIn, values: ["true"]}
eksctl:
  labels: [alpha.eksctl.io/nodegroup-name]
  notSpot:
    - {key: node-lifecycle, operator: NotIn, values: [spot]}
aks:
  labels: [kubernetes.azure.com/agentpool]
  notSpot:
    - {key: kubernetes.azure.com/priority, operator: NotIn, values: [spot]}
    - {key: kubernetes.azure.com/scalesetpriority, operator: NotIn, values: [spot]}
spot-ocean:
  notSpot:
    - {key: spotinst.io/node-lifecycle, operator: NotIn, values: [spot]}
cast-ai:
  labels: [provisioner.cast.ai/managed-by]
  notSpot:
    - {key: scheduling.cast.ai/spot, operator: NotIn, values: ["true"]}
oke:
  labels: [oci.oraclecloud.com/fault-domain]
  notSpot:
    - {key: oci.oraclecloud.com/oke-is-preemptible, operator: NotIn, values: ["true"]}
alibaba:
  labels: [node.alibabacloud.com/nodepool-id]
  notSpot:
    - {key: node.alibabacloud.com/spot-strategy, operator: NotIn, values: [SpotAsPriceGo, SpotWithPriceLimit]}
openshift:
  labels: [node.openshift.io/os_id]
  notSpot:
    - {key: machine.openshift.io/interruptible-instance, operator: DoesNotExist}
cluster-api:
  notSpot:
    - {key: cluster.x-k8s.io/interruptible, operator: DoesNotExist}
