# Unit tests for the chart's alert rules, as rendered for the release jobsweep in the namespace ops.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'jobsweep_last_success_timestamp_seconds{job="ops-jobsweep"}', values: '0+60x400'}
      - {series: 'jobsweep_backlog_objects{job="ops-jobsweep"}', values: '0x400'}
      - {series: 'jobsweep_last_pass_deletions{job="ops-jobsweep", kind="Job", result="deleted"}', values: '50x400'}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 6h
        exp_samples: []

  - name: the last success grows old
    interval: 1m
    input_series:
      - {series: 'jobsweep_last_success_timestamp_seconds{job="ops-jobsweep"}', values: '0x400'}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 2h55m
        exp_samples: []
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 3h10m
        exp_samples: [{labels: '{alertname="JobsweepNoRecentSuccess", cause="stale"}', value: 1}]

  - name: only another release has ever succeeded
    interval: 1m
    input_series:
      - {series: 'jobsweep_last_success_timestamp_seconds{job="other"}', values: '0+60x400'}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 2h55m
        exp_samples: []
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 3h10m
        exp_samples: [{labels: '{alertname="JobsweepNoRecentSuccess", cause="absent"}', value: 1}]

  - name: a restart forgets the last success until the next pass
    interval: 1m
    input_series:
      - {series: 'jobsweep_last_success_timestamp_seconds{job="ops-jobsweep"}', values: '0+60x200 stale _x58 15600+60x140'}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 4h10m
        exp_samples: []
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 6h
        exp_samples: []

  - name: deletions fail, and then work again
    interval: 1m
    input_series:
      - {series: 'jobsweep_last_success_timestamp_seconds{job="ops-jobsweep"}', values: '0+60x400'}
      - {series: 'jobsweep_last_pass_deletions{job="ops-jobsweep", kind="Job", result="error"}', values: '0x59 2x59 0x100'}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 1h5m
        exp_samples: []
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 1h20m
        exp_samples: [{labels: '{alertname="JobsweepDeletionsFailing"}', value: 1}]
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 2h5m
        exp_samples: []

  - name: the backlog grows
    interval: 1m
    input_series:
      - {series: 'jobsweep_last_success_timestamp_seconds{job="ops-jobsweep"}', values: '0+60x400'}
      - {series: 'jobsweep_backlog_objects{job="ops-jobsweep"}', values: '100+1x400'}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: []
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 3h30m
        exp_samples: [{labels: '{alertname="JobsweepBacklogGrowing"}', value: 1}]

  - name: a large backlog shrinks
    interval: 1m
    input_series:
      - {series: 'jobsweep_last_success_timestamp_seconds{job="ops-jobsweep"}', values: '0+60x400'}
      - {series: 'jobsweep_backlog_objects{job="ops-jobsweep"}', values: '9000-10x400'}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 4h
        exp_samples: []

  - name: one pass leaves a backlog
    interval: 1m
    input_series:
      - {series: 'jobsweep_last_success_timestamp_seconds{job="ops-jobsweep"}', values: '0+60x400'}
      - {series: 'jobsweep_backlog_objects{job="ops-jobsweep"}', values: '0x200 500x59 0x100'}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 4h
        exp_samples: []
