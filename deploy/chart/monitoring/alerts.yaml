# A Prometheus rule file. With monitoring.alerts.enabled, the chart makes a PrometheusRule of it.
groups:
  - name: handover
    rules:
      - alert: HandoverOperationStalled
        # Left out are waits that someone asked for, and waits behind another operation, which alerts for itself.
        expr: |
          max without (instance, pod) (
            handover_operation_standstill_seconds{reason!~"Held|Paused|Soaking|SessionRunning|Queued|ZoneBusy|AwaitingTurn|Replacing"}
          ) > 25 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An operation has taken no step for half an hour
          description: >-
            A {{ $labels.verb }} in namespace {{ $labels.namespace }} stands still (blocker: {{ $labels.reason }}).
            Find it with `handover get operations -A`, and see why with `handover explain`.

      - alert: HandoverOperationFailed
        expr: sum without (instance, pod, outcome) (increase(handover_operations_total{outcome="failed"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An operation had started, and could not finish
          description: A {{ $labels.verb }} has failed. Find it with `handover get operations -A`, and see why with `handover explain`.

      - alert: HandoverFactsStale
        expr: max without (instance, pod) (handover_facts_age_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A service has lost sight of the cluster
          description: >-
            The {{ $labels.service }} has not heard from a watcher for {{ $value | humanizeDuration }}.
            Check the watcher, its way to the API server, and NATS, with `handover doctor`.

      - alert: HandoverDeadLetters
        expr: sum without (instance, pod) (increase(handover_dead_letters_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A message could not be acted on
          description: The {{ $labels.service }} has sent messages to the dead letters in the last hour. List them with `handover get dead-letters`.

      - alert: HandoverConsumerLagging
        expr: |
          max without (instance, pod) (
            handover_consumer_lag_messages{subjects="handover.request.>"} > 0 or handover_consumer_lag_messages > 1000
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A service does not keep up with the bus
          description: >-
            For ten minutes the {{ $labels.service }} has been behind on {{ $labels.subjects }}, now by {{ $value }} messages.
            Read its log, and check its CPU.

      - alert: HandoverStreamFilling
        expr: max without (instance, pod) (handover_stream_bytes / handover_stream_limit_bytes) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A stream will soon refuse writes
          description: "{{ $labels.stream }} is {{ $value | humanizePercentage }} full. Raise its limit with `nats stream edit`."

      - alert: HandoverPlannerAbsent
        expr: absent(handover_operations_unfinished)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No planner reports metrics
          description: Either none runs, and every operation stands still, or none is scraped, and a stall would go unseen.
