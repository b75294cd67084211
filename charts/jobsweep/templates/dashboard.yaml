{{- if (.Values.metrics.dashboard).enabled }}
{{- $values := .Values.metrics.dashboard }}
{{- $job := include "jobsweep.metricsJob" . }}
{{- /* Each release gets a dashboard of its own, because Grafana refuses two with one uid or title. */}}
{{- $dashboard := .Files.Get "files/dashboard.json" | mustFromJson }}
{{- $_ := set $dashboard "uid" (printf "jobsweep-%s" (sha256sum $job | trunc 12)) }}
{{- $_ := set $dashboard "title" (printf "jobsweep (%s)" $job) }}
{{- $_ := set (last $dashboard.templating.list) "current" (dict "text" $job "value" $job) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "jobsweep.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "jobsweep.labels" . | fromYaml) ($values.labels | default (dict "grafana_dashboard" "1")) | toYaml | nindent 4 }}
  {{- with $values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{ include "jobsweep.globalName" . }}.json: {{ toJson $dashboard | quote }}
{{- end }}
