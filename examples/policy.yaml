# yaml-language-server: $schema=../policy/policy.schema.json
#
# Successes go after a day and failures after a week, CI namespaces sooner, and
# audits never. The last three of each CronJob always stay, and tenants may opt
# out with the annotation jobsweep/keep: "true" on a Job or their Namespace.
apiVersion: jobsweep/v1
kind: Policy
defaults:
  succeededAfter: 24h
  failedAfter: 7d
  keepLast: 3
rules:
  # The first match wins, so an audit in a CI namespace stays too.
  - name: audits
    match:
      selector: audit=true
    succeededAfter: never
    failedAfter: never
  - name: ci
    match:
      namespaces: ["ci-*"]
    succeededAfter: 1h
    failedAfter: 12h
