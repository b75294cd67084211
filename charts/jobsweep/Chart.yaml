apiVersion: v2
name: jobsweep
description: Deletes finished Kubernetes Jobs by age, once it has worked out what really happened to each
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.24.0-0"
keywords: [jobs, cleanup, retention]
