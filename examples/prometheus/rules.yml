# Alerts on the metrics of `fabsweep export --format prometheus`. Add this file to `rule_files`.
# They assume a nightly sweep, and pass over simulated runs and acknowledged faults.
groups:
  - name: fabsweep
    rules:
      - alert: FabsweepStraggler
        expr: fabsweep_port_straggler{source!="simulation"} == 1 unless fabsweep_port_acknowledged == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} rail {{ $labels.rail }} is a straggler; see `fabsweep status`"

      - alert: FabsweepSuspect
        expr: fabsweep_port_suspect{source!="simulation"} == 1 unless fabsweep_port_acknowledged == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} rail {{ $labels.rail }} looks bad, but that is not proven"

      - alert: FabsweepNodeUnusable
        expr: fabsweep_node_usable{source!="simulation"} == 0 unless fabsweep_node_acknowledged == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} could not take part in the sweep"

      - alert: FabsweepFabricOrSetup
        expr: fabsweep_findings{list=~"fabric|setup", source!="simulation"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} {{ $labels.list }} finding(s) stand"

      # Where sweeps take only idle nodes, allow as long as the longest job.
      - alert: FabsweepPortNotTested
        expr: time() - fabsweep_port_last_tested_timestamp_seconds{source!="simulation"} > 2 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} rail {{ $labels.rail }} has not been tested for two days"

      # One preempted sweep is no fault, if another soon finishes.
      - alert: FabsweepRunPartial
        expr: fabsweep_run_finished{source!="simulation"} == 0
        for: 12h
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
