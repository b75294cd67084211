{{- /*
On WaitForFirstConsumer storage a claim stays Pending until a pod mounts it, and a CronJob may start none for hours.
"helm --wait", Flux and Argo CD would time out, so this Job mounts the claim at once, and only prints the version.
It cannot be a hook: those run before the claim exists, or after the wait.
*/}}
{{- if and (eq .Values.kind "CronJob") (include "jobsweep.createsClaim" .) }}
{{- $name := include "jobsweep.fullname" . }}
{{- $pod := include "jobsweep.pod" . | fromYaml }}
{{- $container := pick (first $pod.spec.containers) "name" "image" "imagePullPolicy" "securityContext" "resources" }}
{{- $_ := set $container "args" (list "version") }}
{{- $_ := set $container "volumeMounts" (list (dict "name" "archive" "mountPath" "/archive")) }}
{{- $_ := set $pod.spec "containers" (list $container) }}
{{- $_ := set $pod.spec "volumes" (list (dict "name" "archive" "persistentVolumeClaim" (dict "claimName" $name))) }}
{{- $_ := set $pod.spec "automountServiceAccountToken" false }}
{{- $_ := set $pod.metadata "annotations" (omit $pod.metadata.annotations "checksum/policy" "checksum/plan") }}
{{- /* A Job's template cannot be changed, so each template gets a Job of its own. */}}
{{- $jobName := printf "%s-bind-%s" $name (toJson $pod | sha256sum | trunc 5) }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- set (include "jobsweep.metadata" . | fromYaml) "name" $jobName | toYaml | nindent 2 }}
spec:
  template:
    {{- toYaml $pod | nindent 4 }}
{{- end }}
