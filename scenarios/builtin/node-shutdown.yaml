apiVersion: spotchaos.io/v1
kind: Scenario
name: node-shutdown
description: Really shut one node down with its own kubelet, and bring it back.
steps:
  - take: {method: node-shutdown}
