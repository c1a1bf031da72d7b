# For `promtool test rules`. Each alert has series that raise it, and near misses that must not.
rule_files: [../../../deploy/prometheus/alerts.yaml]
tests:
  - name: shards that are down, or that nobody holds
    interval: 1m
    input_series:
      - { series: 'millrace_job_shards{pipeline="whole", instance="a"}', values: 2x9 }
      - { series: 'millrace_job_shards{pipeline="whole", instance="b"}', values: 2x9 }
      - { series: 'millrace_shard_up{pipeline="whole", instance="a", shard="0"}', values: 1x9 }
      - { series: 'millrace_shard_up{pipeline="whole", instance="b", shard="1"}', values: 1 0 1x7 }
      - { series: 'millrace_job_shards{pipeline="dead"}', values: 2x9 }
      - { series: 'millrace_shard_up{pipeline="dead", shard="0"}', values: 1x9 }
      - { series: 'millrace_shard_up{pipeline="dead", shard="1"}', values: 0x9 }
      - { series: 'millrace_job_shards{pipeline="unheld"}', values: 3x9 }
    alert_rule_test:
      - { eval_time: 1m, alertname: MillraceShardDown, exp_alerts: [] }
      - eval_time: 3m
        alertname: MillraceShardDown
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: dead }
            exp_annotations:
              summary: "dead: 1 of its shards do not run"
              description: &down Their keys wait, and so does every watermark downstream. "millrace status" names them.
          - exp_labels: { severity: critical, pipeline: unheld }
            exp_annotations: { summary: "unheld: 3 of its shards do not run", description: *down }

  - name: a watermark that stands still while something waits for it
    interval: 1m
    input_series:
      - { series: 'millrace_input_watermark_seconds{stage="stuck"}', values: 100x20 }
      - { series: 'millrace_input_watermark_seconds{stage="moving"}', values: 100+1x20 }
      - { series: 'millrace_input_watermark_seconds{stage="idle"}', values: 100x20 }
      - { series: 'millrace_input_watermark_seconds{stage="empty"}', values: 100x20 }
      - { series: 'millrace_next_due_time_seconds{stage="stuck"}', values: 500x20 }
      - { series: 'millrace_next_due_time_seconds{stage="moving"}', values: 500x20 }
      - { series: 'millrace_next_due_time_seconds{stage="idle"}', values: 500x20 }
      - { series: 'millrace_next_due_time_seconds{stage="empty"}', values: +Inf+0x20 }
      - { series: 'millrace_stage_idle{stage="stuck"}', values: 0x20 }
      - { series: 'millrace_stage_idle{stage="moving"}', values: 0x20 }
      - { series: 'millrace_stage_idle{stage="idle"}', values: 1x20 }
      - { series: 'millrace_stage_idle{stage="empty"}', values: 0x20 }
    promql_expr_test:
      - { eval_time: 14m, expr: 'ALERTS{alertstate="firing"}', exp_samples: [] }
      - eval_time: 16m
        expr: &firing count by (alertname, stage, shard, worker, instance) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="MillraceWatermarkStalled", stage="stuck"}', value: 1 }]

  - name: waits for other systems
    interval: 1m
    input_series:
      - { series: 'millrace_cluster_database_outage_seconds{instance="away"}', values: 0+60x12 }
      - { series: 'millrace_cluster_database_outage_seconds{instance="blip"}', values: 0x11 20 }
      - { series: 'millrace_ready{instance="away"}', values: 0x12 }
      - { series: 'millrace_ready{instance="blip"}', values: 1x11 0 }
      - { series: 'millrace_source_outage_seconds{stage="away"}', values: 0+60x12 }
      - { series: 'millrace_source_outage_seconds{stage="blip"}', values: 0x11 20 }
      - { series: 'millrace_sink_write_wait_seconds{stage="away"}', values: 0+60x12 }
      - { series: 'millrace_sink_write_wait_seconds{stage="blip"}', values: 0x11 20 }
      - { series: 'millrace_sink_outage_seconds{stage="failing"}', values: 0+60x12 }
      - { series: 'millrace_call_wait_seconds{stage="away"}', values: 0+60x12 }
      - { series: 'millrace_call_wait_seconds{stage="blip"}', values: 0x11 20 }
    promql_expr_test:
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="MillraceDatabaseAway", instance="away"}', value: 1 }
          - { labels: '{alertname="MillraceNotReady", instance="away"}', value: 1 }
          - { labels: '{alertname="MillraceSourceAway", stage="away"}', value: 1 }
          - { labels: '{alertname="MillraceSinkStuck", stage="away"}', value: 1 }
          - { labels: '{alertname="MillraceSinkStuck", stage="failing"}', value: 1 }
          - { labels: '{alertname="MillraceCallOutstanding", stage="away"}', value: 1 }

  - name: rates
    interval: 1m
    input_series:
      - { series: 'millrace_worker_restarts_total{worker="often"}', values: 0x20 1 2 3x2 }
      - { series: 'millrace_worker_restarts_total{worker="twice"}', values: 0x20 1 2 2x2 }
      - { series: 'millrace_backpressure_seconds_total{stage="always"}', values: 0+59x25 }
      - { series: 'millrace_backpressure_seconds_total{stage="half"}', values: 0+30x25 }
      - { series: 'millrace_shard_commit_duration_seconds_bucket{shard="slow", le="1"}', values: 0+90x25 }
      - { series: 'millrace_shard_commit_duration_seconds_bucket{shard="slow", le="2.5"}', values: 0+100x25 }
      - { series: 'millrace_shard_commit_duration_seconds_bucket{shard="slow", le="+Inf"}', values: 0+100x25 }
      - { series: 'millrace_shard_commit_duration_seconds_bucket{shard="quick", le="1"}', values: 0+999x25 }
      - { series: 'millrace_shard_commit_duration_seconds_bucket{shard="quick", le="2.5"}', values: 0+1000x25 }
      - { series: 'millrace_shard_commit_duration_seconds_bucket{shard="quick", le="+Inf"}', values: 0+1000x25 }
      - { series: 'millrace_records_received_total{stage="many"}', values: 0+1000x25 }
      - { series: 'millrace_records_produced_total{stage="many", output="late"}', values: 0+20x25 }
      - { series: 'millrace_records_received_total{stage="few"}', values: 0+1000x25 }
      - { series: 'millrace_records_produced_total{stage="few", output="late"}', values: 0+5x25 }
      - { series: 'millrace_records_produced_total{stage="lately", output="rejects"}', values: 0x20 1x4 }
      - { series: 'millrace_records_produced_total{stage="long ago", output="deadLetters"}', values: 0 7x24 }
    promql_expr_test:
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="MillraceWorkerRestarting", worker="often"}', value: 1 }
          - { labels: '{alertname="MillraceBackpressure", stage="always"}', value: 1 }
          - { labels: '{alertname="MillraceSlowCommits", shard="slow"}', value: 1 }
          - { labels: '{alertname="MillraceLateRecords", stage="many"}', value: 1 }
          - { labels: '{alertname="MillraceRecordsSetAside", stage="lately"}', value: 1 }
