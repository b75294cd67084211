{{/* The values that say which Jobs go and when, and that each become the flag of the same name. */}}
{{- define "jobsweep.policyValues" -}}
selector succeededAfter failedAfter disputedAfter resolvedAfter minAge stuckAfter pendingAfter orphanPodsAfter
{{- " " -}}
keepLast keepAtMost groupBy maxDeletions includeRerunnable deleteRerunnablePods
{{- end -}}

{{/* The program's arguments. Only what the user set is passed on, because a flag would override the policy's defaults. */}}
{{- define "jobsweep.args" -}}
{{- $v := .Values -}}
{{- $args := list -}}
{{- range $v.namespaces }}{{ $args = append $args (printf "--namespace=%s" .) }}{{ else }}{{ $args = append $args "--all-namespaces" }}{{ end -}}
{{- range $v.excludeNamespaces }}{{ $args = append $args (printf "--exclude-namespace=%s" .) }}{{ end -}}
{{- range $v.sidecars }}{{ $args = append $args (printf "--sidecar=%s" .) }}{{ end -}}
{{- if $v.dryRun }}{{ $args = append $args "--dry-run" }}{{ end -}}
{{- if ($v.events).enabled }}{{ $args = append $args "--events" }}{{ end -}}

{{- $flags := dict -}}
{{- $paceAndOutput := list "qps" "concurrency" "timeout" "requestTimeout" "output" "summaryBy" "logFormat" "logLevel" -}}
{{- range concat (include "jobsweep.policyValues" . | splitList " ") $paceAndOutput -}}
{{- $_ := set $flags (kebabcase .) (index $v .) -}}
{{- end -}}
{{- /* Helm reads an unquoted "off" as false. */ -}}
{{- range list "keepAtMost" "resolvedAfter" -}}
{{- if kindIs "bool" (index $v .) }}{{ $_ := set $flags (kebabcase .) "off" }}{{ end -}}
{{- end -}}
{{- if $v.policy }}{{ $_ := set $flags "policy" "/etc/jobsweep/policy.yaml" }}{{ end -}}
{{- if include "jobsweep.hasPlan" . }}{{ $_ := set $flags "plan" "/etc/jobsweep-plan/plan.json" }}{{ end -}}
{{- if include "jobsweep.namesArchive" . -}}
{{- $_ := set $flags "archive" ($v.archive.s3.url | default "/archive") -}}
{{- $_ := set $flags "archive-when" $v.archive.when -}}
{{- $_ := set $flags "archive-content" $v.archive.content -}}
{{- $_ := set $flags "archive-keep" $v.archive.keep -}}
{{- $_ := set $flags "archive-log-limit" $v.archive.logLimit -}}
{{- with include "jobsweep.scratchLimit" . }}{{ $_ := set $flags "scratch-limit" . }}{{ end -}}
{{- $_ := set $flags "archive-addressing" $v.archive.s3.addressing -}}
{{- with $v.archive.s3.endpoint }}{{ $_ := set $flags "archive-endpoint" . }}{{ end -}}
{{- end -}}
{{- if include "jobsweep.watches" . -}}
{{- $args = append $args "--watch" -}}
{{- $_ := set $flags "watch-streams" $v.watch.streams -}}
{{- $_ := set $flags "watch-streams-per-node" $v.watch.streamsPerNode -}}
{{- end -}}
{{- if include "jobsweep.pushes" . -}}
{{- $_ := set $flags "pushgateway-job" (include "jobsweep.metricsJob" .) -}}
{{- with $v.metrics.pushgateway.url }}{{ $_ := set $flags "pushgateway" . }}{{ end -}}
{{- end -}}
{{- if eq $v.kind "Deployment" -}}
{{- with $v.schedule }}{{ $_ := set $flags "schedule" (ternary (printf "CRON_TZ=%s %s" $v.timeZone .) . (not (empty $v.timeZone))) }}{{ end -}}
{{- $_ := set $flags "metrics-address" (printf ":%d" (int $v.metrics.port)) -}}
{{- end -}}

{{- range $flag, $value := $flags -}}
{{- /* "if" would drop a 0 or a false, and toString would write a million as 1e+06. */ -}}
{{- if not (kindIs "invalid" $value) -}}
{{- $args = append $args (printf "--%s=%s" $flag (ternary $value (toJson $value) (kindIs "string" $value))) -}}
{{- end -}}
{{- end -}}
{{- concat $args $v.extraArgs | toYaml -}}
{{- end -}}
