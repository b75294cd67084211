{{- $rule := .Values.metrics.prometheusRule }}
{{- if $rule.enabled }}
{{- if and (eq .Values.kind "CronJob") (not (include "jobsweep.pushes" .)) }}
{{- fail "metrics.prometheusRule needs metrics: set metrics.pushgateway.url, or kind: Deployment" }}
{{- end }}
{{- $job := include "jobsweep.metricsJob" . }}
{{- $ours := printf "job=%q" $job }}
{{- $logs := printf "kubectl logs -n %s -l app.kubernetes.io/instance=%s --tail=50" .Release.Namespace .Release.Name }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "jobsweep.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "jobsweep.labels" . | fromYaml) $rule.labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: jobsweep
      rules:
        # A restart forgets the last success, and a Pushgateway never does. So each needs a rule.
        - alert: JobsweepNoRecentSuccess
          expr: (time() - max by (job) (jobsweep_last_success_timestamp_seconds{ {{- $ours -}} })) > {{ include "jobsweep.seconds" $rule.noSuccessFor }}
          for: 5m
          labels: {severity: {{ quote $rule.severity }}, cause: stale}
          annotations:
            summary: jobsweep has had no successful pass for {{ $rule.noSuccessFor }}.
            description: "Finished Jobs may be piling up. See: {{ $logs }}"
        - alert: JobsweepNoRecentSuccess
          expr: absent(jobsweep_last_success_timestamp_seconds{ {{- $ours -}} })
          for: {{ $rule.noSuccessFor }}
          labels: {severity: {{ quote $rule.severity }}, cause: absent}
          annotations:
            summary: jobsweep has reported no successful pass for {{ $rule.noSuccessFor }}.
            description: "It fails, does not run, or its metrics do not arrive. See: {{ $logs }}"
        {{- if not .Values.dryRun }}
        - alert: JobsweepDeletionsFailing
          expr: sum by (job) (jobsweep_last_pass_deletions{ {{- $ours }}, result="error"}) > 0
          for: 15m
          labels: {severity: {{ quote $rule.severity }}}
          annotations:
            summary: jobsweep could not archive or delete some Jobs in its last pass.
            description: "Each error is in the log. See: {{ $logs }}"
        - alert: JobsweepBacklogGrowing
          expr: >-
            max by (job) (jobsweep_backlog_objects{ {{- $ours -}} })
            > (max by (job) (jobsweep_backlog_objects{ {{- $ours -}} } offset {{ $rule.backlogWindow }}) > 0)
          for: 15m
          labels: {severity: {{ quote $rule.severity }}}
          annotations:
            summary: More Jobs are overdue than {{ $rule.backlogWindow }} ago.
            description: "Raise maxDeletions or the deadline, set rbac.deletePods, or mend the errors. See: {{ $logs }}"
        {{- end }}
{{- end }}
