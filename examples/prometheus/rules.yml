# Alerts on the metrics of `fabsweep export --format prometheus`. Add this file to `rule_files`.
# They assume a nightly sweep, and pass over simulated runs.
groups:
  - name: fabsweep
    rules:
      - alert: FabsweepStraggler
        expr: fabsweep_port_straggler{source!="simulation"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} rail {{ $labels.rail }} is a straggler; see `fabsweep verdict`"

      - alert: FabsweepSuspect
        expr: fabsweep_port_suspect{source!="simulation"} == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} rail {{ $labels.rail }} looks bad, but that is not proven"

      - alert: FabsweepNodeUnusable
        expr: fabsweep_node_usable{source!="simulation"} == 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} could not take part in the sweep"

      - alert: FabsweepFabricOrSetup
        expr: fabsweep_findings{list=~"fabric|setup", source!="simulation"} > 0
        labels:
          severity: warning
        annotations:
          summary: "The verdict has {{ $value }} {{ $labels.list }} finding(s)"

      - alert: FabsweepPortNotTested
        expr: time() - fabsweep_port_last_tested_timestamp_seconds{source!="simulation"} > 2 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} rail {{ $labels.rail }} has not been tested for two days"

      - alert: FabsweepRunPartial
        expr: fabsweep_run_finished{source!="simulation"} == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The last sweep did not finish; run it with --resume"

      - alert: FabsweepMetricsAbsent
        expr: absent(fabsweep_run_id)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "No fabsweep metrics are being collected"
