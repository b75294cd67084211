apiVersion: jobsweep/v1
kind: Policy
defaults:
  deleteRerunnablePods: true
rules:
  - name: migrations
    match:
      names: ["migrate-*"]
    deleteRerunnablePods: false
