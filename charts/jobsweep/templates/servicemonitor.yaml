{{- if .Values.metrics.serviceMonitor.enabled }}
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
      # Otherwise the scrape's own namespace label would displace the one that names a Job's namespace.
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "jobsweep.metricsJob" . | quote }}
{{- end }}
