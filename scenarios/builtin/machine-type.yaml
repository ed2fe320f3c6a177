apiVersion: spotchaos.io/v1
kind: Scenario
name: machine-type
description: Lose every spot node of one machine type in one zone at once.
targets:
  whole: machineType
steps:
  - take: {method: abrupt}
