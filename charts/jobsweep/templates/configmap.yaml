{{- if .Values.policy }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "jobsweep.metadata" . | nindent 2 }}
data:
  policy.yaml: |
    {{- merge (dict "apiVersion" "jobsweep/v1" "kind" "Policy") .Values.policy | toYaml | nindent 4 }}
{{- end }}
