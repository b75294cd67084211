{{- with .Values.rbac.readers }}
{{- $name := printf "%s-readers" (include "jobsweep.fullname" $) }}
{{- $metadata := set (include "jobsweep.metadata" $ | fromYaml) "name" $name }}
{{- $configMaps := list (include "jobsweep.fullname" $) }}
{{- if include "jobsweep.hasPlan" $ }}{{ $configMaps = append $configMaps (include "jobsweep.planConfigMap" $) }}{{ end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: {{ toJson $configMaps }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ quote $name }}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
