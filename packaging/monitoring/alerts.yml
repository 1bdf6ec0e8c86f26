groups:
  - name: jmsgate
    rules:
      - alert: JmsgateDown
        expr: up{job="jmsgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: JmsgateBrokerDown
        expr: jmsgate_broker_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.route }} cannot reach its broker."
      - alert: JmsgateStoreDown
        expr: jmsgate_window_store_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} cannot reach its shared duplicate window."
      - alert: JmsgateDuplicatesMayPass
        expr: increase(jmsgate_unchecked_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} passed messages on unchecked ({{ $labels.cause }})."
      - alert: JmsgateAtALimit
        expr: increase(jmsgate_refusals_total{cause=~"limit|too_large"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} refused work at a limit; the log names it."
      - alert: JmsgateDeadLetters
        expr: increase(jmsgate_dead_letters_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} sent messages to a dead-letter queue."
      - alert: JmsgateSlowConfirms
        expr: histogram_quantile(0.99, rate(jmsgate_confirm_latency_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On route {{ $labels.route }}, 1% of sends wait over a second for the broker."
      - alert: JmsgateMemoryNearlyFull
        expr: jmsgate_memory_bytes / jmsgate_memory_limit_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Held messages take over 80% of max_memory."
      - alert: JmsgateReloadFailed
        expr: jmsgate_last_reload_successful == 0
        labels: {severity: warning}
        annotations:
          summary: "A reload kept an old file, and a restart would fail on the new one."
