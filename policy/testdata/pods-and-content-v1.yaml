apiVersion: jobsweep/v1
kind: Policy
defaults:
  deleteRerunnablePods: true
  archiveContent: outcome
rules:
  - name: migrations
    match:
      names: ["migrate-*"]
    deleteRerunnablePods: false
    archiveContent: full
  - name: payroll
    match:
      namespaceSelector: data=private
    archiveContent: none
