{{- if eq .Values.kind "Deployment" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "jobsweep.metadata" . | nindent 2 }}
spec:
  # The metrics matter most while the pod is not ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "jobsweep.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ int .Values.metrics.port }}
      targetPort: metrics
{{- end }}
