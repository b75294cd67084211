# An invented cluster with the records that fool other cleaners. Read it as of 2026-03-03T12:00:00Z.
apiVersion: v1
kind: List
items:

# Complete after a retry, and only the failed pod is left.
- apiVersion: batch/v1
  kind: Job
  metadata:
    name: retried
    namespace: data
    uid: 84851764-43bb-5803-a65a-1fd12ba3f567
    creationTimestamp: "2026-03-01T10:00:00Z"
  spec:
    completions: 1
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example}]
  status:
    startTime: "2026-03-01T10:00:00Z"
    completionTime: "2026-03-01T10:03:30Z"
    succeeded: 1
    failed: 1
    conditions:
    - {type: Complete, status: "True", lastTransitionTime: "2026-03-01T10:03:30Z"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: retried-x7k2p
    namespace: data
    uid: bc8fafb2-22cb-5171-8915-ce065e34034f
    creationTimestamp: "2026-03-01T10:00:00Z"
    labels: {job-name: retried}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: retried, uid: 84851764-43bb-5803-a65a-1fd12ba3f567, controller: true}]
  spec:
    restartPolicy: Never
    containers: [{name: main, image: example}]
  status:
    phase: Failed
    containerStatuses:
    - name: main
      state:
        terminated: {exitCode: 1, reason: Error, startedAt: "2026-03-01T10:00:00Z", finishedAt: "2026-03-01T10:02:10Z"}

# DeadlineExceeded beside succeeded: 1, from a slow controller. The pod was done in 12 s.
- apiVersion: batch/v1
  kind: Job
  metadata:
    name: deadline
    namespace: data
    uid: c0250fce-4ae9-5865-bf0c-abff4d298e72
    creationTimestamp: "2026-03-01T10:00:00Z"
  spec:
    completions: 1
    activeDeadlineSeconds: 600
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example}]
  status:
    startTime: "2026-03-01T10:00:00Z"
    succeeded: 1
    conditions:
    - {type: Failed, status: "True", reason: DeadlineExceeded, lastTransitionTime: "2026-03-01T10:53:25Z"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: deadline-m4vzq
    namespace: data
    uid: 64f3ebed-ad1c-588f-b0a0-0642ada9bab6
    creationTimestamp: "2026-03-01T10:00:00Z"
    labels: {job-name: deadline}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: deadline, uid: c0250fce-4ae9-5865-bf0c-abff4d298e72, controller: true}]
  spec:
    restartPolicy: Never
    containers: [{name: main, image: example}]
  status:
    phase: Succeeded
    containerStatuses:
    - name: main
      state:
        terminated: {exitCode: 0, reason: Completed, startedAt: "2026-03-01T10:00:00Z", finishedAt: "2026-03-01T10:00:12Z"}

# Three of four completions, and more failures than the limit.
- apiVersion: batch/v1
  kind: Job
  metadata:
    name: shards
    namespace: data
    uid: 21e00a79-9438-51cd-92aa-5e1e11bdbe63
    creationTimestamp: "2026-02-20T08:00:00Z"
  spec:
    completions: 4
    backoffLimit: 2
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example}]
  status:
    startTime: "2026-02-20T08:00:00Z"
    succeeded: 3
    failed: 8
    conditions:
    - {type: Failed, status: "True", reason: BackoffLimitExceeded, lastTransitionTime: "2026-02-20T08:08:20Z"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: shards-9bq5d
    namespace: data
    uid: 0ca8cbaa-a58e-5d82-af0c-48ba2958b2b1
    creationTimestamp: "2026-02-20T08:07:00Z"
    labels: {job-name: shards}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: shards, uid: 21e00a79-9438-51cd-92aa-5e1e11bdbe63, controller: true}]
  spec:
    restartPolicy: Never
    containers: [{name: main, image: example}]
  status:
    phase: Failed
    containerStatuses:
    - name: main
      state:
        terminated: {exitCode: 2, reason: Error, startedAt: "2026-02-20T08:07:00Z", finishedAt: "2026-02-20T08:08:15Z"}

# The same counters with no condition: still at work.
- apiVersion: batch/v1
  kind: Job
  metadata:
    name: shards-again
    namespace: data
    uid: b685284a-2762-594a-8840-7d7d561680d4
    creationTimestamp: "2026-03-03T11:20:00Z"
  spec:
    completions: 4
    backoffLimit: 2
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example}]
  status:
    startTime: "2026-03-03T11:20:00Z"
    active: 1
    succeeded: 3
    failed: 8
- apiVersion: v1
  kind: Pod
  metadata:
    name: shards-again-tw6hc
    namespace: data
    uid: dea0ca80-8680-5516-ada9-aa70fcb047cd
    creationTimestamp: "2026-03-03T11:55:00Z"
    labels: {job-name: shards-again}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: shards-again, uid: b685284a-2762-594a-8840-7d7d561680d4, controller: true}]
  spec:
    restartPolicy: Never
    containers: [{name: main, image: example}]
  status:
    phase: Running
    containerStatuses:
    - name: main
      state:
        running: {startedAt: "2026-03-03T11:55:00Z"}

# The injected proxy exited 0 and comes first, so kubectl shows Completed. The work exited 1.
- apiVersion: batch/v1
  kind: Job
  metadata:
    name: export
    namespace: shop
    uid: baaacec7-5278-59fd-a7b0-4b97739eb0aa
    creationTimestamp: "2026-03-02T09:00:00Z"
  spec:
    completions: 1
    backoffLimit: 0
    template:
      spec:
        restartPolicy: Never
        containers: [{name: worker, image: example}]
  status:
    startTime: "2026-03-02T09:00:00Z"
    failed: 1
    conditions:
    - {type: Failed, status: "True", reason: BackoffLimitExceeded, lastTransitionTime: "2026-03-02T09:00:22Z"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: export-f8rjn
    namespace: shop
    uid: 47d76669-6559-5b30-8e86-8fa4e14d8821
    creationTimestamp: "2026-03-02T09:00:00Z"
    labels: {job-name: export}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: export, uid: baaacec7-5278-59fd-a7b0-4b97739eb0aa, controller: true}]
  spec:
    restartPolicy: Never
    containers: [{name: mesh-proxy, image: example}, {name: worker, image: example}]
  status:
    phase: Failed
    containerStatuses:
    - name: mesh-proxy
      state:
        terminated: {exitCode: 0, reason: Completed, startedAt: "2026-03-02T09:00:00Z", finishedAt: "2026-03-02T09:00:21Z"}
    - name: worker
      state:
        terminated: {exitCode: 1, reason: Error, startedAt: "2026-03-02T09:00:00Z", finishedAt: "2026-03-02T09:00:20Z"}

# A virtual node marked a successful pod Failed.
- apiVersion: batch/v1
  kind: Job
  metadata:
    name: burst
    namespace: shop
    uid: 4d95a569-250a-5dad-b218-536d02e05f62
    creationTimestamp: "2026-02-28T18:00:00Z"
  spec:
    completions: 1
    backoffLimit: 0
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example}]
  status:
    startTime: "2026-02-28T18:00:00Z"
    failed: 1
    conditions:
    - {type: Failed, status: "True", reason: BackoffLimitExceeded, lastTransitionTime: "2026-02-28T18:01:00Z"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: burst-c2lxs
    namespace: shop
    uid: fe6b35a1-426d-5ba1-ab16-1c2abafed91f
    creationTimestamp: "2026-02-28T18:00:00Z"
    labels: {job-name: burst}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: burst, uid: 4d95a569-250a-5dad-b218-536d02e05f62, controller: true}]
  spec:
    restartPolicy: Never
    containers: [{name: main, image: example}]
  status:
    phase: Failed
    containerStatuses:
    - name: main
      state:
        terminated: {exitCode: 0, reason: Completed, startedAt: "2026-02-28T18:00:00Z", finishedAt: "2026-02-28T18:00:58Z"}

# Helm would create this migration again, and so run it again.
- apiVersion: batch/v1
  kind: Job
  metadata:
    name: migrate
    namespace: shop
    uid: 2f09fa2f-2908-51b7-ac68-ac21813eabb6
    creationTimestamp: "2026-02-10T14:00:00Z"
    annotations: {meta.helm.sh/release-name: shop}
  spec:
    completions: 1
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: example}]
  status:
    startTime: "2026-02-10T14:00:00Z"
    completionTime: "2026-02-10T14:00:40Z"
    succeeded: 1
    conditions:
    - {type: Complete, status: "True", lastTransitionTime: "2026-02-10T14:00:40Z"}
