# For `promtool test rules`. A series has a value each minute: `1x29` is 30 ones. Prometheus marks a
# series `stale` when a scrape fails or its target is dropped. ALERTS holds every rule's alerts.
rule_files: [../../docker/alerts.yaml]
tests:
  - name: one worker is dead, and so is something that is no worker
    interval: 1m
    input_series:
      - {series: 'up{job="fraud", instance="a"}', values: 1x60}
      - {series: 'driftline_state{job="fraud", instance="a", state="running"}', values: 1x60}
      - {series: 'up{job="fraud", instance="b"}', values: 1x29 0x30}
      - {series: 'driftline_state{job="fraud", instance="b", state="running"}', values: 1x29 stale}
      - {series: 'up{job="database", instance="c"}', values: 1x29 0x30}
    promql_expr_test:
      - expr: &firing count by (alertname, job, instance) (ALERTS{alertstate="firing"})
        eval_time: 32m
        exp_samples: []
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="DriftlineWorkerDown", job="fraud", instance="b"}', value: 1}

  - name: service discovery drops one worker
    interval: 1m
    input_series:
      - {series: 'up{job="fraud", instance="a"}', values: 1x60}
      - {series: 'driftline_state{job="fraud", instance="a", state="running"}', values: 1x60}
      - {series: 'up{job="fraud", instance="b"}', values: 1x29 stale}
      - {series: 'driftline_state{job="fraud", instance="b", state="running"}', values: 1x29 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="DriftlineFewerWorkers", job="fraud"}', value: 1}

  - name: service discovery drops one pipeline, and another runs
    interval: 1m
    input_series:
      - {series: 'up{job="orders", instance="a"}', values: 1x300}
      - {series: 'driftline_state{job="orders", instance="a", state="running"}', values: 1x300}
      - {series: 'up{job="fraud", instance="b"}', values: 1x29 stale}
      - {series: 'driftline_state{job="fraud", instance="b", state="running"}', values: 1x29 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 300m
        exp_samples:
          - {labels: '{alertname="DriftlinePipelineDown", job="fraud"}', value: 1}

  - name: every worker is dead
    interval: 1m
    input_series:
      - {series: 'up{job="fraud", instance="a"}', values: 1x29 0x30}
      - {series: 'driftline_state{job="fraud", instance="a", state="running"}', values: 1x29 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="DriftlineWorkerDown", job="fraud", instance="a"}', value: 1}
          - {labels: '{alertname="DriftlinePipelineDown", job="fraud"}', value: 1}
          - {labels: '{alertname="DriftlineNoWorkers"}', value: 1}

  - name: no worker has ever answered
    interval: 1m
    input_series:
      - {series: 'up{job="driftline-fraud", instance="a"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="DriftlineWorkerDown", job="driftline-fraud", instance="a"}', value: 1}
          - {labels: '{alertname="DriftlineNoWorkers"}', value: 1}

  - name: a worker at a new address replaces the old one
    interval: 1m
    input_series:
      - {series: 'up{job="fraud", instance="a"}', values: 1x29 stale}
      - {series: 'driftline_state{job="fraud", instance="a", state="running"}', values: 1x29 stale}
      - {series: 'up{job="fraud", instance="b"}', values: _x25 0 0 1x40}
      - {series: 'driftline_state{job="fraud", instance="b", state="running"}', values: _x27 1x40}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 60m
        exp_samples: []

  - name: four times as many rows are flagged
    interval: 1h
    input_series:
      - {series: 'driftline_state{job="fraud", state="running"}', values: 1x240}
      - {series: 'driftline_predicted_rows_total{job="fraud"}', values: 0+1000x240}
      - {series: 'driftline_flagged_rows_total{job="fraud"}', values: 0+10x216 2200+40x23}
    promql_expr_test:
      - expr: &flagging count by (job) (ALERTS{alertname="DriftlineFlaggingMore"})
        eval_time: 216h
        exp_samples: []
      - expr: *flagging
        eval_time: 240h
        exp_samples:
          - {labels: '{job="fraud"}', value: 1}
