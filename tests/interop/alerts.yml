# For `promtool test rules`: each alert is silent on a healthy gateway, and fires on a troubled one.
rule_files: [../../packaging/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="jmsgate"}', values: 1x20 0x20}
      - {series: 'jmsgate_broker_up{route="a"}', values: 1x20 0x20}
      - {series: 'jmsgate_window_store_up{route="a"}', values: 1x20 0x20}
      - {series: 'jmsgate_unchecked_total{route="a",cause="store"}', values: 0x20 1+1x20}
      - {series: 'jmsgate_refusals_total{route="a",cause="limit"}', values: 0x20 1+1x20}
      - {series: 'jmsgate_refusals_total{route="a",cause="denied"}', values: 0+1x40}
      - {series: 'jmsgate_dead_letters_total{route="a"}', values: 0x20 1+1x20}
      - {series: 'jmsgate_confirm_latency_seconds_bucket{route="a",le="0.512"}', values: 0+10x20 200x20}
      - {series: 'jmsgate_confirm_latency_seconds_bucket{route="a",le="2.048"}', values: 0+10x41}
      - {series: 'jmsgate_confirm_latency_seconds_bucket{route="a",le="+Inf"}', values: 0+10x41}
      - {series: jmsgate_memory_bytes, values: 10x20 90x20}
      - {series: jmsgate_memory_limit_bytes, values: 100x41}
      - {series: jmsgate_last_reload_successful, values: 1x20 0x20}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 20m
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{value: 9}]
