# Alerts on the metrics of `--console`. docs/monitoring.md says how to scrape them.
# A process that cannot be scraped reports nothing, so alert on Prometheus's own `up` as well.
groups:
  - name: millrace
    rules:
      - alert: MillraceShardDown
        # A shard that no worker holds has no series, so those that are up are counted.
        expr: |
          max by (job, pipeline) (millrace_job_shards)
            - (
                count by (job, pipeline) (max by (job, pipeline, shard) (millrace_shard_up) == 1)
                or 0 * max by (job, pipeline) (millrace_job_shards)
              )
            > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $value }} of its shards do not run"
          description: Their keys wait, and so does every watermark downstream. "millrace status" names them.

      - alert: MillraceWatermarkStalled
        # Only where a window, a timer or a record waits for it. An idle stage follows the wall clock.
        expr: |
          count by (job, pipeline, stage) (
            changes(millrace_input_watermark_seconds[10m]) == 0
              and millrace_input_watermark_seconds offset 10m
              and millrace_next_due_time_seconds < +Inf
              and millrace_stage_idle == 0
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}: the watermark of {{ $labels.stage }} has stood still for 15 minutes"
          description: Its windows do not close. "millrace why" names what holds it.

      - alert: MillraceDatabaseAway
        expr: millrace_cluster_database_outage_seconds > 60
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.instance }} cannot reach the cluster's database"
          description: It commits and acknowledges nothing until the database is back.

      - alert: MillraceNotReady
        expr: millrace_ready == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has taken no calls for 10 minutes"
          description: Its /readyz says whether it is starting, stopping or cut off, and its log says why.

      - alert: MillraceWorkerRestarting
        expr: increase(millrace_worker_restarts_total[15m]) > 2.5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}: worker {{ $labels.worker }} keeps dying"
          description: The log says how it died. The job ends if the worker gets no further between deaths.

      - alert: MillraceSourceAway
        expr: max by (job, pipeline, stage) (millrace_source_outage_seconds) > 300
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}: the source {{ $labels.stage }} cannot reach its system"
          description: It keeps trying, and holds the watermark meanwhile. The log has the error.

      - alert: MillraceSinkStuck
        expr: max by (job, pipeline, stage) (millrace_sink_write_wait_seconds > 300 or millrace_sink_outage_seconds > 300)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}: the sink {{ $labels.stage }} has written nothing for 5 minutes"
          description: Its output is kept, and the stages before it wait once that is full.

      - alert: MillraceCallOutstanding
        expr: max by (job, pipeline, stage) (millrace_call_wait_seconds) > 300
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}: a call of {{ $labels.stage }} has had no answer for 5 minutes"
          description: It holds the watermark. "millrace why" has its key and last error.

      - alert: MillraceBackpressure
        expr: max by (job, pipeline, stage) (rate(millrace_backpressure_seconds_total[5m])) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.stage }} spends nearly all of its time waiting"
          description: A stage after it cannot keep up. Look for a slow sink or a hot key, or add shards.

      - alert: MillraceSlowCommits
        expr: |
          histogram_quantile(0.99,
            sum by (job, pipeline, shard, le) (rate(millrace_shard_commit_duration_seconds_bucket[5m]))
          ) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}: commits of {{ $labels.shard }} take over a second"
          description: Every result waits for its commit. Look at the disk, or at the cluster's database.

      - alert: MillraceLateRecords
        expr: |
          sum by (job, pipeline, stage) (rate(millrace_records_produced_total{output="late"}[10m]))
            / sum by (job, pipeline, stage) (rate(millrace_records_received_total[10m]))
            > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}: over 1% of the records of {{ $labels.stage }} are late"
          description: They are in no result. "millrace why" gives the maxDelay that would keep them.

      - alert: MillraceRecordsSetAside
        expr: |
          sum by (job, pipeline, stage, output) (
            increase(millrace_records_produced_total{output=~"rejects|deadLetters"}[10m])
          ) > 0
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.pipeline }}: {{ $labels.stage }} sends records to {{ $labels.output }}"
          description: They could not be read or handled. The console shows the latest.
