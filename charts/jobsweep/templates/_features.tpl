{{/*
What the values switch on. Each gives "true" or nothing.
"helm upgrade --reuse-values" leaves out the values that an older chart lacked, hence (.Values.watch).enabled and the like.
*/}}

{{- define "jobsweep.watches" -}}
{{- if (.Values.watch).enabled -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.deletes" -}}
{{- if and .Values.schedule (not .Values.dryRun) -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.archives" -}}
{{- if and .Values.archive.enabled (not .Values.dryRun) -}}true{{- end -}}
{{- end -}}

{{/* A dry run that watches is told of the archive, so that it can log what it would save. */}}
{{- define "jobsweep.namesArchive" -}}
{{- if or (include "jobsweep.archives" .) (and .Values.archive.enabled (include "jobsweep.watches" .)) -}}true{{- end -}}
{{- end -}}

{{/* Whether some Job's archiveContent may be full. The chart cannot tell what extra arguments and variables ask for. */}}
{{- define "jobsweep.archivesLogs" -}}
{{- $policy := .Values.policy | default dict -}}
{{- $any := eq (.Values.archive.content | default (dig "defaults" "archiveContent" "full" $policy)) "full" -}}
{{- range $policy.rules }}{{ $any = or $any (eq (toString .archiveContent) "full") }}{{ end -}}
{{- range .Values.extraEnv }}{{ $any = or $any (hasPrefix "JOBSWEEP_" .name) }}{{ end -}}
{{- if and (or $any .Values.extraArgs .Values.extraEnvFrom) (include "jobsweep.archives" .) -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.archivesToClaim" -}}
{{- if and (include "jobsweep.archives" .) (not .Values.archive.s3.url) -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.createsClaim" -}}
{{- if and (include "jobsweep.archivesToClaim" .) (not .Values.archive.persistence.existingClaim) -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.writesEvents" -}}
{{- if and (.Values.events).enabled (not .Values.dryRun) -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.hasPlan" -}}
{{- if or (.Values.plan).report (.Values.plan).existingConfigMap -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.pushes" -}}
{{- if or .Values.metrics.pushgateway.url .Values.metrics.pushgateway.existingSecret -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.deletesOrphans" -}}
{{- $policy := .Values.policy | default dict -}}
{{- $ages := list (.Values.orphanPodsAfter | default (dig "defaults" "orphanPodsAfter" "never" $policy)) -}}
{{- range $policy.rules -}}
{{- $ages = append $ages (.orphanPodsAfter | default "never") -}}
{{- end -}}
{{- $any := false -}}
{{- range $ages -}}
{{- $any = or $any (ne (trim . | lower) "never") -}}
{{- end -}}
{{- if and $any (include "jobsweep.deletes" .) -}}true{{- end -}}
{{- end -}}

{{- define "jobsweep.deletesRerunnablePods" -}}
{{- $policy := .Values.policy | default dict -}}
{{- $any := .Values.deleteRerunnablePods -}}
{{- if kindIs "invalid" $any }}{{ $any = dig "defaults" "deleteRerunnablePods" false $policy }}{{ end -}}
{{- range $policy.rules }}{{ $any = or $any .deleteRerunnablePods }}{{ end -}}
{{- if and $any (include "jobsweep.deletes" .) -}}true{{- end -}}
{{- end -}}
