apiVersion: v2
name: cuecard
description: Talking agents whose behaviour is a scenario that an operator swaps live
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
