{{- /* A dry run mounts no claim, so it gets none. One that exists is kept, and taken up again when the dry run ends. */}}
{{- $archive := .Values.archive }}
{{- if include "jobsweep.createsClaim" . }}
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
