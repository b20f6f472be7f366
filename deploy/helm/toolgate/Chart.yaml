apiVersion: v2
name: toolgate
description: An OpenAI-compatible proxy that runs a model's tools in sandboxes, under policy and budgets
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
