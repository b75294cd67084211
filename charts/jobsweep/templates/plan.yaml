{{- with (.Values.plan).report }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "jobsweep.planConfigMap" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "jobsweep.labels" $ | nindent 4 }}
# Not "data", which holds only UTF-8: PowerShell saves a report as UTF-16.
binaryData:
  plan.json: {{ b64enc . | quote }}
{{- end }}
