{{- /* A dry run keeps its claim, so that switching to one and back loses nothing. */}}
{{- $archive := .Values.archive }}
{{- if and $archive.enabled (not $archive.s3.url) (not $archive.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "jobsweep.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: {{ toJson $archive.persistence.accessModes }}
  {{- with $archive.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $archive.persistence.size | quote }}
{{- end }}
