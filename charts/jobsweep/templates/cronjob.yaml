{{- if eq .Values.kind "CronJob" }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "jobsweep.metadata" . | nindent 2 }}
spec:
  schedule: {{ .Values.schedule | quote }}
  {{- with .Values.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ .Values.cronJob.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: {{ int64 .Values.cronJob.startingDeadlineSeconds }}
  successfulJobsHistoryLimit: {{ int64 .Values.cronJob.successfulJobsHistoryLimit }}
  failedJobsHistoryLimit: {{ int64 .Values.cronJob.failedJobsHistoryLimit }}
  jobTemplate:
    metadata:
      labels:
        {{- include "jobsweep.labels" . | nindent 8 }}
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: {{ int64 .Values.cronJob.activeDeadlineSeconds }}
      template:
        {{- include "jobsweep.pod" . | nindent 8 }}
{{- end }}
