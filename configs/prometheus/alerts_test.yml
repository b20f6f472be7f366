# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a budget alerts once for all replicas, and stops when its window rolls over
    interval: 1m
    input_series:
      - {series: 'toolgate_budget_used_ratio{instance="a", key="team", unit="usd", per="day"}', values: 0.5 0.95x3 0x3}
      - {series: 'toolgate_budget_used_ratio{instance="b", key="team", unit="usd", per="day"}', values: 0.5 0.95x3 0x3}
      - {series: 'toolgate_budget_used_ratio{instance="a", key="team", unit="requests", per="minute"}', values: 1x8}
    alert_rule_test:
      - {eval_time: 0m, alertname: ToolgateBudgetNearlySpent}
      - eval_time: 3m
        alertname: ToolgateBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, key: team, unit: usd, per: day}
            exp_annotations: {summary: "The key team has used 95% of its budget (usd, day)."}
      - {eval_time: 6m, alertname: ToolgateBudgetNearlySpent}

  - name: a team's budget alerts too
    interval: 1m
    input_series:
      - {series: 'toolgate_team_budget_used_ratio{instance="a", team="acme", unit="usd", per="month"}', values: 0.5 0.92x3}
    alert_rule_test:
      - eval_time: 3m
        alertname: ToolgateTeamBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, team: acme, unit: usd, per: month}
            exp_annotations: {summary: "The team acme has used 92% of its budget (usd, month)."}

  - name: only an upstream that keeps failing alerts
    interval: 1m
    input_series:
      - {series: 'toolgate_upstream_calls_total{upstream="broken", outcome="ok"}', values: 0+30x15}
      - {series: 'toolgate_upstream_calls_total{upstream="broken", outcome="timeout"}', values: 0+10x15}
      - {series: 'toolgate_upstream_calls_total{upstream="sound", outcome="ok"}', values: 0+100x15}
      - {series: 'toolgate_upstream_calls_total{upstream="sound", outcome="error"}', values: 0+1x15}
      - {series: 'toolgate_upstream_calls_total{upstream="sound", outcome="refused"}', values: 0+50x15}
      - {series: 'toolgate_upstream_calls_total{upstream="quiet", outcome="error"}', values: 0+0.25x15}
    alert_rule_test:
      - eval_time: 12m
        alertname: ToolgateUpstreamErrors
        exp_alerts:
          - exp_labels: {severity: critical, upstream: broken}
            exp_annotations: {summary: 25% of the calls to the upstream broken fail.}

  - name: a pool that refills does not alert
    interval: 1m
    input_series:
      - {series: 'toolgate_sandboxes{instance="a", state="warm"}', values: 3 0x9}
      - {series: 'toolgate_sandboxes{instance="b", state="warm"}', values: 3 0 0 1 0 0 0 2 0 0}
    alert_rule_test:
      - eval_time: 9m
        alertname: ToolgateSandboxPoolEmpty
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, state: warm}
            exp_annotations: {summary: "a has no warm sandbox. Run toolgate doctor, or raise sandbox.max."}

  - name: the store goes down and comes back
    interval: 1m
    input_series:
      - {series: 'toolgate_store_up{instance="a"}', values: 1 0 0 0 1}
    alert_rule_test:
      - eval_time: 3m
        alertname: ToolgateStoreDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot reach its store, so keys with budgets are refused."}
      - {eval_time: 4m, alertname: ToolgateStoreDown}

  - name: the last replica goes away
    interval: 1m
    input_series:
      - {series: 'toolgate_build_info{instance="a"}', values: 1 1 stale}
    alert_rule_test:
      - {eval_time: 1m, alertname: ToolgateDown}
      - eval_time: 5m
        alertname: ToolgateDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica answers Prometheus.}

  - name: a store that fills up warns first
    interval: 1m
    input_series:
      - {series: 'toolgate_storage_size_bytes{instance="a", store="redis"}', values: 102400x12}
      - {series: 'toolgate_storage_room_bytes{instance="a", store="redis"}', values: 50000 2048x7 0x3}
    alert_rule_test:
      - eval_time: 7m
        alertname: ToolgateStorageNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, store: redis}
            exp_annotations: {summary: "a has 2kiB of room left in redis."}
      - {eval_time: 7m, alertname: ToolgateStorageFull}
      - eval_time: 11m
        alertname: ToolgateStorageFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, store: redis}
            exp_annotations: {summary: "a refuses new data, because redis is full. Delete sessions, purge a key or add space."}
