groups:
  - name: toolgate
    rules:
      # Limits per minute are rate limits: they fill up in the ordinary course of things.
      - alert: ToolgateBudgetNearlySpent
        expr: max by (key, unit, per) (toolgate_budget_used_ratio{per!="minute"}) >= 0.9
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The key {{ $labels.key }} has used {{ $value | humanizePercentage }} of its budget ({{ $labels.unit }}, {{ $labels.per }})."

      - alert: ToolgateTeamBudgetNearlySpent
        expr: max by (team, unit, per) (toolgate_team_budget_used_ratio{per!="minute"}) >= 0.9
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The team {{ $labels.team }} has used {{ $value | humanizePercentage }} of its budget ({{ $labels.unit }}, {{ $labels.per }})."

      # Refusals and departed clients are mostly the client's doing, so they don't count as failures.
      - alert: ToolgateUpstreamErrors
        expr: |
          sum by (upstream) (rate(toolgate_upstream_calls_total{outcome=~"error|timeout"}[5m]))
            / sum by (upstream) (rate(toolgate_upstream_calls_total[5m])) > 0.1
          and sum by (upstream) (increase(toolgate_upstream_calls_total{outcome=~"error|timeout"}[5m])) >= 3
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to the upstream {{ $labels.upstream }} fail."

      - alert: ToolgateSandboxPoolEmpty
        expr: toolgate_sandboxes{state="warm"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has no warm sandbox. Run toolgate doctor, or raise sandbox.max."

      - alert: ToolgateStoreDown
        expr: toolgate_store_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store, so keys with budgets are refused."

      - alert: ToolgateDown
        expr: absent(toolgate_build_info)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica answers Prometheus.

      - alert: ToolgateStorageNearlyFull
        expr: toolgate_storage_room_bytes > 0 and toolgate_storage_room_bytes < 0.1 * toolgate_storage_size_bytes
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of room left in {{ $labels.store }}."

      - alert: ToolgateStorageFull
        expr: toolgate_storage_room_bytes == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} refuses new data, because {{ $labels.store }} is full. Delete sessions, purge a key or add space."
