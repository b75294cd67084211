apiVersion: jobsweep/v1
kind: Policy
defaults:
  succeededAfter: 2d
  failedAfter: 3d
  disputedAfter: 4d
  minAge: 10m
  stuckAfter: 5d
  orphanPodsAfter: 6d
  keepLast: 2
  keepAtMost: 20
  groupBy: app.kubernetes.io/name
  includeRerunnable: false
  ignoreAnnotations: false
  sidecars: [proxy]
rules:
  - name: ci
    match:
      namespaces: ["ci-*", build]
      names: ["test-?"]
      selector: team in (a,b)
      namespaceSelector: tier=dev
      owners: [CronJob]
      failureReasons: [DeadlineExceeded]
    succeededAfter: 1h
    failedAfter: 2h
    disputedAfter: 3h
    minAge: 0s
    stuckAfter: 4h
    orphanPodsAfter: never
    keepLast: 0
    keepAtMost: "off"
    groupBy: pipeline
    includeRerunnable: true
    ignoreAnnotations: true
    sidecars: []
