# Example Prometheus rules. Scrape each pipeline's workers as one job.
groups:
  - name: driftline
    rules:
      # A dead worker's series vanish, so the rules further down cannot fire for it. These four do.
      # They know a pipeline by its job: one that has had a worker in the last day.
      # `up` is 0 while Prometheus still has a worker's address, and gets no answer there.
      # A job with "driftline" in its name counts even if no worker of it has ever answered.
      - alert: DriftlineWorkerDown
        expr: >-
          up == 0 and on (job) last_over_time(driftline_state{state="running"}[1d])
          or up{job=~".*driftline.*"} == 0
        for: 5m
        annotations:
          summary: The worker does not answer. See its log, and check health_host and health_port.
      # Service discovery drops a dead worker's address, and then `up` vanishes too. Workers are
      # counted, since a replacement has another address. Scaling down also fires this, for an hour.
      - alert: DriftlineFewerWorkers
        expr: >-
          count by (job) (up)
          < quantile_over_time(0.5, count by (job) (driftline_state{state="running"})[2h:1m])
        for: 10m
        annotations:
          summary: The pipeline has fewer workers than for most of the last two hours.
      - alert: DriftlinePipelineDown
        expr: >-
          group by (job) (last_over_time(driftline_state{state="running"}[1d]))
          unless on (job) driftline_state
        for: 5m
        annotations:
          summary: No worker of the pipeline answers, so its rows may be going unprocessed.
      # This needs no history, so it never lapses. With several pipelines, copy it for each, as
      # absent(driftline_state{job="fraud"}).
      - alert: DriftlineNoWorkers
        expr: absent(driftline_state)
        for: 5m
        annotations:
          summary: No worker of any pipeline answers.
      - alert: DriftlineNotRunning
        expr: sum by (job, instance) (driftline_state{state=~"running|standing by"}) == 0
        for: 5m
        annotations:
          summary: The worker is not processing rows. Its log and /readyz say why.
      - alert: DriftlineFallingBehind
        expr: >-
          sum by (job) (driftline_lag_offsets) > 10000
          and sum by (job) (deriv(driftline_lag_offsets[10m])) > 0
        for: 10m
        annotations:
          summary: Rows come faster than they are processed. Start more workers.
      - alert: DriftlineRetrying
        expr: increase(driftline_retries_total[15m]) > 5
        annotations:
          summary: The worker keeps going back to its last commit. Check the brokers.
      - alert: DriftlineDeadLetters
        expr: sum by (job) (increase(driftline_records_total{topic="dead-letters"}[10m])) > 0
        annotations:
          summary: Rows were refused. `driftline tail dead-letters` gives the reasons.
      - alert: DriftlineModelFailed
        expr: >-
          sum by (job) (increase(driftline_alarms_total{kind="model"}[30m])) > 0
          or sum by (job) (driftline_streams{set="quarantined"}) > 0
        annotations:
          summary: A model healed, halted or is quarantined. See `driftline models list`.
      - alert: DriftlineNotLearning
        expr: sum by (job) (increase(driftline_stalled_windows_total[1h])) > 0
        annotations:
          summary: A stream should be learning and is not. `driftline models list` says why.
      - alert: DriftlineSeriesFailed
        expr: sum by (job) (increase(driftline_alarms_total{kind=~"silent|stuck"}[30m])) > 0
        annotations:
          summary: A series is silent or stuck. `driftline tail alarms` names it.
      # It needs no labels. A new model, which at first flags nothing, does not fire it.
      - alert: DriftlineFlaggingMore
        expr: >-
          sum by (job) (increase(driftline_flagged_rows_total[1d])) > 50
          and sum by (job) (increase(driftline_flagged_rows_total[1d]))
          / sum by (job) (increase(driftline_predicted_rows_total[1d]))
          > 3 * (sum by (job) (increase(driftline_flagged_rows_total[7d] offset 1d)) > 50)
          / sum by (job) (increase(driftline_predicted_rows_total[7d] offset 1d))
        annotations:
          summary: The share of rows flagged in the last day is three times that of the week before.
      - alert: DriftlineConceptDrift
        expr: sum by (job) (increase(driftline_alarms_total{kind="concept"}[30m])) > 0
        annotations:
          summary: A stream's rule has changed, or its positives have surged. `driftline tail alarms` names it.
      - alert: DriftlineWorseThanLastLabel
        expr: >-
          sum by (job) (rate(driftline_error_total{predictor="model"}[1h]))
          > sum by (job) (rate(driftline_error_total{predictor="last_label"}[1h]))
        for: 30m
        annotations:
          summary: The models err more than repeating the last label would.
