# For "promtool test rules". Its clock starts at 0, so a timestamp of 0 is the start of a test.
rule_files: [../chart/monitoring/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: skipped runs do not stand in for a drill
    interval: 5m
    input_series:
      - series: spotchaos_drill_completed_timestamp_seconds{cluster="prod",method="gke"}
        values: 0x2000
      - series: spotchaos_run_timestamp_seconds{cluster="prod",method="gke"}
        values: 0+300x2000
      - series: spotchaos_run_timestamp_seconds{cluster="unarmed",method="gke"}
        values: 0+300x2000
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4d
      - expr: group by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 6d
        exp_samples:
          - {labels: '{alertname="SpotchaosNoCompletedDrill",cluster="prod"}', value: 1}
          - {labels: '{alertname="SpotchaosNeverCompletedADrill",cluster="unarmed"}', value: 1}

  - name: no metrics at all
    promql_expr_test:
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6d
        exp_samples:
          - {labels: '{alertname="SpotchaosNeverCompletedADrill"}', value: 1}

  - name: leftovers and a real outage alert for a while, and a failed drill until the next
    interval: 5m
    input_series:
      - series: spotchaos_drill_passed{cluster="prod",method="gke"}
        values: 0x30
      - series: spotchaos_run_leftovers{cluster="prod",method="gke"}
        values: 1x30
      - series: spotchaos_run_timestamp_seconds{cluster="prod",method="gke"}
        values: 0x30
      - series: spotchaos_run_timestamp_seconds{method="watch"}
        values: _ 300x29
      - series: spotchaos_service_gap_seconds{method="watch",namespace="shop",service="cart"}
        values: _ 12x29
      - series: spotchaos_service_gap_seconds{method="watch",namespace="shop",service="web"}
        values: _ 0x29
      - series: spotchaos_service_gap_seconds{method="gke",namespace="shop",service="drilled"}
        values: _ 12x29
    promql_expr_test:
      - expr: group by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SpotchaosDrillFailed"}', value: 1}
          - {labels: '{alertname="SpotchaosLeftovers"}', value: 1}
          - {labels: '{alertname="SpotchaosRealOutage",service="cart"}', value: 1}
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="SpotchaosDrillFailed"}', value: 1}

  - name: lost requests alert for a real loss, and for a failed drill
    interval: 5m
    input_series:
      - series: spotchaos_run_timestamp_seconds{method="watch"}
        values: 0x30
      - series: spotchaos_probe_failed_requests{method="watch",probe="real"}
        values: 64x30
      - series: spotchaos_drill_passed{cluster="prod",scenario="gke",method="gke"}
        values: 0x30
      - series: spotchaos_probe_predicted_failed_requests{cluster="prod",scenario="gke",method="gke",probe="predicted"}
        values: 64x30
      - series: spotchaos_probe_predicted_failed_requests{cluster="passed",scenario="gke",method="gke",probe="allowed"}
        values: 3x30
    promql_expr_test:
      - expr: group by (alertname, probe) (ALERTS{alertstate="firing",probe!=""})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SpotchaosRealRequestsLost",probe="real"}', value: 1}
          - {labels: '{alertname="SpotchaosRequestsWouldFail",probe="predicted"}', value: 1}
