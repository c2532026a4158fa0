# Prometheus alert rules. With the Prometheus Operator, this is the `spec` of a PrometheusRule.
groups:
  - name: harness-engine
    rules:
      - alert: HarnessEngineRunsLost
        expr: sum by (job) (increase(harness_engine_recoveries_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Runs were closed because their replica crashed or froze
          description: Look for pods that ran out of memory or were killed before they had drained. Users can continue these runs.
      - alert: HarnessEngineLeasesLost
        expr: increase(harness_engine_leases_lost_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} was taken for dead while it was alive"
          description: It went four seconds without a heartbeat. Look for CPU throttling, or a fault between it and MongoDB.
      - alert: HarnessEngineHandoverStuck
        expr: max by (job) (harness_engine_parked_runs) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Runs have waited five minutes for a replica to carry them on
          description: No replica has room for them, or has their harness.
      - alert: HarnessEngineStoreFailing
        expr: |
          sum by (job) (rate(harness_engine_store_duration_seconds_count{status="error"}[5m]))
            / sum by (job) (rate(harness_engine_store_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than 1% of database calls fail
          description: MongoDB is out of reach or has no primary, or the disk under SQLite is full.
      - alert: HarnessEngineStoreSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(harness_engine_store_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One database call in a hundred takes over 250 ms
          description: Every step of a run waits for a write. Look at the disk, and at replication lag.
      - alert: HarnessEngineEventLoopSlow
        expr: histogram_quantile(0.99, rate(harness_engine_event_loop_delay_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is short of CPU"
          description: Its streams stutter. Add replicas, or raise its CPU limit.
      - alert: HarnessEngineAtCapacity
        expr: sum by (job) (rate(da_runtime_cache_capacity_rejections_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Turns are being refused for lack of room
          description: A replica, a harness or one caller is at its limit of live runs.
      - alert: HarnessEngineTurnsFailing
        expr: |
          sum by (job) (rate(da_turns_total{status="error"}[10m])) / sum by (job) (rate(da_turns_total[10m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than 10% of turns fail
          description: The log says why. It is most often the model provider.
