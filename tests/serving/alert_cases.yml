# For `promtool test rules`: first healthy traffic, then a server with every fault.
rule_files: [../../serving/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tagmend",instance="good"}', values: 1x90}
      - {series: 'tagmend_requests_total{instance="good",status="200"}', values: 0+100x90}
      - {series: 'tagmend_requests_total{instance="good",status="429"}', values: 0+1x90}
      - {series: 'tagmend_errors_total{instance="good",cause="unreadable_image"}', values: 0+10x90}
      - {series: 'tagmend_errors_total{instance="good",cause="internal_error"}', values: 0x90}
      - {series: 'tagmend_request_seconds_bucket{model="m",le="1"}', values: 0+100x90}
      - {series: 'tagmend_request_seconds_bucket{model="m",le="+Inf"}', values: 0+100x90}
      - {series: 'tagmend_images_total{model="m"}', values: 0+100x90}
      - {series: 'tagmend_empty_results_total{model="m"}', values: 0+10x90}
      - {series: 'tagmend_tag_fired_total{model="m",tag="dog"}', values: 0+15x90}
      - {series: 'tagmend_tag_reference_rate{model="m",tag="dog"}', values: 0.1x90}
      - {series: 'tagmend_tag_fired_total{model="m",tag="rare"}', values: 0x90}
      - {series: 'tagmend_tag_reference_rate{model="m",tag="rare"}', values: 0.001x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 90m, exp_samples: []}
  - interval: 1m
    input_series:
      - {series: 'up{job="tagmend",instance="bad"}', values: 0x90}
      - {series: 'tagmend_requests_total{instance="bad",status="200"}', values: 0+100x90}
      - {series: 'tagmend_requests_total{instance="bad",status="429"}', values: 0+20x90}
      - {series: 'tagmend_errors_total{instance="bad",cause="unreadable_image"}', values: 0+50x90}
      - {series: 'tagmend_errors_total{instance="bad",cause="non_finite_scores"}', values: 0+1x90}
      - {series: 'tagmend_request_seconds_bucket{model="m",le="2.5"}', values: 0+50x90}
      - {series: 'tagmend_request_seconds_bucket{model="m",le="5"}', values: 0+100x90}
      - {series: 'tagmend_request_seconds_bucket{model="m",le="+Inf"}', values: 0+100x90}
      - {series: 'tagmend_images_total{model="m"}', values: 0+100x90}
      - {series: 'tagmend_empty_results_total{model="m"}', values: 0+60x90}
      - {series: 'tagmend_tag_fired_total{model="m",tag="dog"}', values: 0+1x90}
      - {series: 'tagmend_tag_reference_rate{model="m",tag="dog"}', values: 0.1x90}
      - {series: 'tagmend_tag_fired_total{model="m",tag="cat"}', values: 0+35x90}
      - {series: 'tagmend_tag_reference_rate{model="m",tag="cat"}', values: 0.05x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="TagmendDown"}', value: 1}
          - {labels: '{alertname="TagmendServerErrors"}', value: 1}
          - {labels: '{alertname="TagmendOverloaded"}', value: 1}
          - {labels: '{alertname="TagmendSlow"}', value: 1}
          - {labels: '{alertname="TagmendBadUploads"}', value: 1}
          - {labels: '{alertname="TagmendEmptyResults"}', value: 1}
          - {labels: '{alertname="TagmendTagDrift"}', value: 2}
