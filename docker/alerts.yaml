# Example Prometheus rules. Scrape each pipeline's workers as one job.
groups:
  - name: driftline
    rules:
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
      - alert: DriftlineConceptDrift
        expr: sum by (job) (increase(driftline_alarms_total{kind="concept"}[30m])) > 0
        annotations:
          summary: A stream's rule has changed. `driftline tail alarms` names it.
      - alert: DriftlineWorseThanLastLabel
        expr: >-
          sum by (job) (rate(driftline_error_total{predictor="model"}[1h]))
          > sum by (job) (rate(driftline_error_total{predictor="last_label"}[1h]))
        for: 30m
        annotations:
          summary: The models err more than repeating the last label would.
