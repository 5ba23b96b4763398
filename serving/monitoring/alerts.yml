groups:
  - name: tagmend
    rules:
      - alert: TagmendDown
        expr: up{job="tagmend"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: TagmendServerErrors
        expr: sum by (instance, cause) (increase(tagmend_errors_total{cause=~"internal_error|non_finite_scores"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} failed with {{ $labels.cause }}. Read its log, or serve fp32."

      - alert: TagmendOverloaded
        expr: >-
          sum by (instance) (rate(tagmend_requests_total{status="429"}[5m]))
          / sum by (instance) (rate(tagmend_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses over 5% of requests. Add capacity."

      - alert: TagmendSlow
        expr: histogram_quantile(0.99, sum by (model, le) (rate(tagmend_request_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 latency of {{ $labels.model }} is over 2.5 s."

      - alert: TagmendBadUploads
        expr: >-
          sum(rate(tagmend_errors_total{cause="unreadable_image"}[15m]))
          > 0.25 * sum(rate(tagmend_images_total[15m])) + 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of uploads are not readable images.

      - alert: TagmendEmptyResults
        expr: >-
          sum by (model) (increase(tagmend_empty_results_total[1h]))
          / (sum by (model) (increase(tagmend_images_total[1h])) > 200) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} finds no tag on most photos."

      # A factor of three either way. The 20 photos added to both sides keep rare tags and quiet hours from alerting.
      - alert: TagmendTagDrift
        expr: >-
          abs(ln(
            (sum by (model, tag) (increase(tagmend_tag_fired_total[1h])) + 20)
            / (max by (model, tag) (tagmend_tag_reference_rate)
               * on (model) group_left sum by (model) (increase(tagmend_images_total[1h])) + 20)
          )) > scalar(ln(vector(3)))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} gives {{ $labels.tag }} far more or less often than in training."
