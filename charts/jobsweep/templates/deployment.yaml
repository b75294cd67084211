{{- if eq .Values.kind "Deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "jobsweep.metadata" . | nindent 2 }}
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "jobsweep.selectorLabels" . | nindent 6 }}
  template:
    {{- include "jobsweep.pod" . | nindent 4 }}
{{- end }}
