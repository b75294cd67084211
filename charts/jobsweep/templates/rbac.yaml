{{- if .Values.rbac.create }}
{{- $name := include "jobsweep.globalName" . }}
{{- $deletes := include "jobsweep.deletes" . }}
{{- $watches := include "jobsweep.watches" . }}
{{- $archives := include "jobsweep.archives" . }}
{{- /* Before it deletes pods and no Job, jobsweep gets the Job. */}}
{{- $onlyPods := or (include "jobsweep.deletesOrphans" .) (include "jobsweep.deletesRerunnablePods" .) }}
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
    verbs: [list{{ if $watches }}, watch{{ end }}{{ if or $archives $onlyPods $watches }}, get{{ end }}{{ if $deletes }}, delete{{ end }}]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list{{ if $watches }}, watch{{ end }}{{ if or $archives $watches }}, get{{ end }}{{ if or $onlyPods (and $deletes $.Values.rbac.deletePods) }}, delete{{ end }}]
  {{- if include "jobsweep.archivesLogs" $ }}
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
  # To know when a history limit will remove a Job first.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list{{ if $watches }}, watch{{ end }}]
  {{- if include "jobsweep.writesEvents" $ }}
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- end }}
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
