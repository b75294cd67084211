apiVersion: jobsweep/v1
kind: Policy
defaults:
  failedAfter: never
  resolvedAfter: 1d
  pendingAfter: 7d
rules:
  - name: memory
    match:
      exitCodes: [137, -1073741819]
      containerReasons: [OOMKilled]
      images: ["example.com/ml/*", "*/train:v?"]
      annotations:
        helm.sh/hook: "*"
        example.com/team: data
    resolvedAfter: "off"
    pendingAfter: never
  - name: ci
    match:
      namespaces: [ci]
    failedAfter: 2d
    pendingAfter: 1h
