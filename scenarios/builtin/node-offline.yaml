apiVersion: spotchaos.io/v1
kind: Scenario
name: node-offline
description: Really cut one node off from the network for 90 seconds.
steps:
  - take: {method: node-offline}
