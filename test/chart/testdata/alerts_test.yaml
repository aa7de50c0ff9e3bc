# For `promtool test rules`. Every series has a sample a minute.
rule_files: [alerts.yaml]
tests:
  - name: a stall fires once for both planners, and a wait that is meant never
    interval: 1m
    input_series:
      - {series: 'handover_operation_standstill_seconds{pod="a",namespace="demo",verb="scale",reason="BudgetExhausted"}', values: 0+60x40 stale}
      # This one restarts, and counts from 0 again.
      - {series: 'handover_operation_standstill_seconds{pod="b",namespace="demo",verb="scale",reason="BudgetExhausted"}', values: 0+60x20 0+60x19 stale}
      - {series: 'handover_operation_standstill_seconds{pod="a",namespace="demo",verb="swap",reason="Held"}', values: 0+60x50}
      - {series: 'handover_operation_standstill_seconds{pod="a",namespace="demo",verb="replace",reason="Queued"}', values: 0+60x50}
      - {series: 'handover_operation_standstill_seconds{pod="a",namespace="_",verb="retire",reason="SessionRunning"}', values: 0+60x50}
      - {series: 'handover_operation_standstill_seconds{pod="a",namespace="slow",verb="scale",reason="None"}', values: 0+60x24 0+60x24}
    alert_rule_test:
      - {eval_time: 29m, alertname: HandoverOperationStalled}
      - eval_time: 35m
        alertname: HandoverOperationStalled
        exp_alerts:
          - exp_labels: {severity: warning, namespace: demo, verb: scale, reason: BudgetExhausted}
            exp_annotations:
              summary: An operation has taken no step for half an hour
              description: >-
                A scale in namespace demo stands still (blocker: BudgetExhausted).
                Find it with `handover get operations -A`, and see why with `handover explain`.
      - {eval_time: 43m, alertname: HandoverOperationStalled}

  - name: a failure fires, and a rejection does not
    interval: 1m
    input_series:
      - {series: 'handover_operations_total{pod="a",verb="swap",outcome="failed"}', values: 0+0x5 1+0x60}
      - {series: 'handover_operations_total{pod="a",verb="scale",outcome="rejected"}', values: 0+1x60}
    alert_rule_test:
      - {eval_time: 5m, alertname: HandoverOperationFailed}
      - eval_time: 7m
        alertname: HandoverOperationFailed
        exp_alerts:
          - exp_labels: {severity: warning, verb: swap}
            exp_annotations:
              summary: An operation had started, and could not finish
              description: A swap has failed. Find it with `handover get operations -A`, and see why with `handover explain`.
      - {eval_time: 40m, alertname: HandoverOperationFailed}

  - name: one replica with stale facts fires, and a short gap does not
    interval: 1m
    input_series:
      - {series: 'handover_facts_age_seconds{pod="a",service="planner"}', values: 3+0x20}
      - {series: 'handover_facts_age_seconds{pod="b",service="planner"}', values: 3 3 70 3 0+60x6 3+0x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: HandoverFactsStale}
      - eval_time: 9m
        alertname: HandoverFactsStale
        exp_alerts:
          - exp_labels: {severity: critical, service: planner}
            exp_annotations:
              summary: A service has lost sight of the cluster
              description: >-
                The planner has not heard from a watcher for 5m 0s.
                Check the watcher, its way to the API server, and NATS, with `handover doctor`.
      - {eval_time: 12m, alertname: HandoverFactsStale}

  - name: one dead letter fires for an hour, also past a restart
    interval: 1m
    input_series:
      - {series: 'handover_dead_letters_total{pod="a",service="planner"}', values: 0+0x5 1+0x5 0+0x70}
      - {series: 'handover_dead_letters_total{pod="c",service="allocator"}', values: 4+0x80}
    alert_rule_test:
      - {eval_time: 5m, alertname: HandoverDeadLetters}
      - eval_time: 30m
        alertname: HandoverDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, service: planner}
            exp_annotations:
              summary: A message could not be acted on
              description: The planner has sent messages to the dead letters in the last hour. List them with `handover get dead-letters`.
      - {eval_time: 70m, alertname: HandoverDeadLetters}

  - name: one request that is stuck fires, and a mirror only if it is far behind
    interval: 1m
    input_series:
      - {series: 'handover_consumer_lag_messages{pod="a",service="planner",subjects="handover.request.>"}', values: 1+0x20}
      - {series: 'handover_consumer_lag_messages{pod="a",service="planner",subjects="handover.fact.pod.>"}', values: 50+0x20}
      - {series: 'handover_consumer_lag_messages{pod="c",service="allocator",subjects="handover.fact.pod.>"}', values: 5000+0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: HandoverConsumerLagging}
      - eval_time: 11m
        alertname: HandoverConsumerLagging
        exp_alerts:
          - exp_labels: {severity: warning, service: planner, subjects: handover.request.>}
            exp_annotations:
              summary: A service does not keep up with the bus
              description: For ten minutes the planner has been behind on handover.request.>, now by 1 messages. Read its log, and check its CPU.
          - exp_labels: {severity: warning, service: allocator, subjects: handover.fact.pod.>}
            exp_annotations:
              summary: A service does not keep up with the bus
              description: For ten minutes the allocator has been behind on handover.fact.pod.>, now by 5000 messages. Read its log, and check its CPU.

  - name: a stream that is nearly full fires, unless it drops old messages
    interval: 1m
    input_series:
      - {series: 'handover_stream_bytes{pod="a",stream="HANDOVER_PROGRESS"}', values: 70+0x9 90+0x10}
      - {series: 'handover_stream_limit_bytes{pod="a",stream="HANDOVER_PROGRESS"}', values: 100+0x20}
      - {series: 'handover_stream_bytes{pod="a",stream="HANDOVER_DEAD"}', values: 100+0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: HandoverStreamFilling}
      - eval_time: 16m
        alertname: HandoverStreamFilling
        exp_alerts:
          - exp_labels: {severity: warning, stream: HANDOVER_PROGRESS}
            exp_annotations:
              summary: A stream will soon refuse writes
              description: HANDOVER_PROGRESS is 90% full. Raise its limit with `nats stream edit`.

  - name: the loss of the last planner fires
    interval: 1m
    input_series:
      - {series: 'handover_operations_unfinished{pod="a"}', values: 0 stale}
      - {series: 'handover_operations_unfinished{pod="b"}', values: 0+0x10 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: HandoverPlannerAbsent}
      - eval_time: 17m
        alertname: HandoverPlannerAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No planner reports metrics
              description: Either none runs, and every operation stands still, or none is scraped, and a stall would go unseen.
