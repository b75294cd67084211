{{- if eq .Values.kind "Deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "jobsweep.metadata" . | nindent 2 }}
spec:
  # One pod, and on an upgrade the old one stops first, so that two never delete or record side by side.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "jobsweep.selectorLabels" . | nindent 6 }}
  template:
    {{- include "jobsweep.pod" . | nindent 4 }}
{{- end }}
