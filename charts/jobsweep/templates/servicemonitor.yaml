{{- if .Values.metrics.serviceMonitor.enabled }}
{{- if ne .Values.kind "Deployment" }}
{{- fail "metrics.serviceMonitor needs kind: Deployment; a CronJob cannot be scraped, so set metrics.pushgateway.url" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "jobsweep.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "jobsweep.labels" . | fromYaml) .Values.metrics.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "jobsweep.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.metrics.serviceMonitor.interval }}
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "jobsweep.metricsJob" . | quote }}
{{- end }}
