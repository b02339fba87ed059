# A Prometheus rule file. The chart wraps it in a PrometheusRule, under monitoring.alerts.
groups:
  - name: provider-operator
    rules:
      # A held or rolled-back Provider is Stalled too, and has an alert of its own.
      - alert: ProviderStalled
        expr: |
          max by (kind, namespace, name, reason) (provider_operator_stalled)
            unless on (kind, namespace, name) provider_operator_phase{phase=~"Held|RolledBack"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is stalled with {{ $labels.reason }}."
          runbook_url: docs/runbooks.md#providerstalled
      - alert: ProviderUpgradeHeld
        expr: max by (kind, namespace, name) (provider_operator_phase{phase="Held"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The rollout of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has failed, and is held."
          runbook_url: docs/runbooks.md#providerupgradeheld
      # At the stage Commit, an upgrade only waits for its stabilization window, however long that is.
      - alert: ProviderUpgradeWaiting
        expr: count(provider_operator_upgrade_member{stage!="Commit"})
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: An upgrade has not stabilized for an hour.
          runbook_url: docs/runbooks.md#providerupgradewaiting
      - alert: ProviderRolledBack
        expr: max by (kind, namespace, name, version) (provider_operator_rolled_back)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} failed at {{ $labels.version }}, and is rolled back."
          runbook_url: docs/runbooks.md#providerrolledback
