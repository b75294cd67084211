{{- if .Values.rbac.create }}
{{- $name := include "jobsweep.globalName" . }}
{{- $deletes := not .Values.dryRun }}
{{- $archives := include "jobsweep.archives" . }}
{{- $orphans := include "jobsweep.deletesOrphans" . }}
{{- /* "" stands for the whole cluster. */}}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "jobsweep.labels" $ | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list{{ if or $archives $orphans }}, get{{ end }}{{ if $deletes }}, delete{{ end }}]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list{{ if $archives }}, get{{ end }}{{ if or $orphans (and $deletes $.Values.rbac.deletePods) }}, delete{{ end }}]
  {{- if $archives }}
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  {{- end }}
  # To see a tenant's opt-out.
  - apiGroups: [""]
    resources: [namespaces]
    {{- if $namespace }}
    resourceNames: [{{ quote $namespace }}]
    verbs: [get]
    {{- else }}
    verbs: [get, list]
    {{- end }}
  # To warn when a history limit undercuts the policy.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "jobsweep.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
