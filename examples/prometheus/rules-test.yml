# promtool test rules rules-test.yml
rule_files: [rules.yml]
evaluation_interval: 1h
tests:
  - interval: 1h
    input_series:
      - {series: 'fabsweep_run_id{source="tcp"}', values: 7x72}
      - {series: 'fabsweep_run_finished{source="tcp"}', values: 0x72}
      - {series: 'fabsweep_findings{source="tcp",list="fabric"}', values: 1x72}
      - {series: 'fabsweep_findings{source="tcp",list="notes"}', values: 3x72}
      - {series: 'fabsweep_node_usable{source="tcp",node="gpu09"}', values: 0x72}
      - {series: 'fabsweep_port_straggler{source="tcp",node="gpu17",rail="3"}', values: 1x72}
      - {series: 'fabsweep_port_straggler{source="tcp",node="gpu18",rail="3"}', values: 0x72}
      - {series: 'fabsweep_port_straggler{source="tcp",node="gpu19",rail="3"}', values: 1x72}
      - {series: 'fabsweep_port_acknowledged{source="tcp",node="gpu19",rail="3"}', values: 1x72}
      - {series: 'fabsweep_port_acknowledged{source="tcp",node="gpu17",rail="3"}', values: 0x72}
      - {series: 'fabsweep_node_usable{source="tcp",node="gpu10"}', values: 0x72}
      - {series: 'fabsweep_node_acknowledged{source="tcp",node="gpu10"}', values: 1x72}
      - {series: 'fabsweep_port_straggler{source="simulation",node="n1",rail="0"}', values: 1x72}
      - {series: 'fabsweep_port_suspect{source="tcp",node="gpu02",rail="0"}', values: 1x72}
      - series: 'fabsweep_port_last_tested_timestamp_seconds{source="tcp",node="gpu17",rail="3"}'
        values: 0x72
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 24h
        exp_samples:
          - {labels: '{alertname="FabsweepStraggler"}', value: 1}
          - {labels: '{alertname="FabsweepSuspect"}', value: 1}
          - {labels: '{alertname="FabsweepNodeUnusable"}', value: 1}
          - {labels: '{alertname="FabsweepFabricOrSetup"}', value: 1}
          - {labels: '{alertname="FabsweepRunPartial"}', value: 1}
      - expr: count(ALERTS{alertname="FabsweepPortNotTested"})
        eval_time: 50h
        exp_samples: [{labels: "{}", value: 1}]
  - interval: 1h
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: [{labels: '{alertname="FabsweepMetricsAbsent"}', value: 1}]
