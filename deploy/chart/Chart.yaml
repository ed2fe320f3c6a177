apiVersion: v2
name: spotchaos
description: Scheduled drills that take a spot node away, measure what suffers, and give it back
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
