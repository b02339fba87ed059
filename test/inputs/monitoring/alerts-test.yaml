# For `promtool test rules`.
evaluation_interval: 1m
rule_files: [../../../config/chart/monitoring/alerts.yaml]
tests:
  - name: a stall alerts after five minutes, once for two replicas, and a short one does not
    interval: 1m
    input_series:
      - {series: 'provider_operator_stalled{kind="K",namespace="n",name="a",reason="InvalidObject",pod="1"}', values: 1x10}
      - {series: 'provider_operator_stalled{kind="K",namespace="n",name="a",reason="InvalidObject",pod="2"}', values: 1x10}
      - {series: 'provider_operator_stalled{kind="K",namespace="n",name="b",reason="InvalidObject"}', values: 1x2 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: ProviderStalled}
      - eval_time: 6m
        alertname: ProviderStalled
        exp_alerts:
          - exp_labels: {kind: K, namespace: n, name: a, reason: InvalidObject, severity: warning}
            exp_annotations:
              summary: K n/a is stalled with InvalidObject.
              runbook_url: docs/runbooks.md#providerstalled

  - name: a held rollout has its own alert, in place of the one for a stall
    interval: 1m
    input_series:
      - {series: 'provider_operator_stalled{kind="K",namespace="n",name="a",reason="WorkloadFailed"}', values: 1x10}
      - {series: 'provider_operator_phase{kind="K",namespace="n",name="a",phase="Held"}', values: 1x10}
      - {series: 'provider_operator_phase{kind="K",namespace="n",name="b",phase="Rolling"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: ProviderStalled}
      - eval_time: 6m
        alertname: ProviderUpgradeHeld
        exp_alerts:
          - exp_labels: {kind: K, namespace: n, name: a, severity: critical}
            exp_annotations:
              summary: The rollout of K n/a has failed, and is held.
              runbook_url: docs/runbooks.md#providerupgradeheld

  - name: an upgrade alerts when it is stuck across stages, and not in a long window
    interval: 1m
    input_series:
      - {series: 'provider_operator_upgrade_member{kind="K",namespace="n",name="a",stage="Check"}', values: 1x29 stale}
      - {series: 'provider_operator_upgrade_member{kind="K",namespace="n",name="a",stage="Roll"}', values: _x30 1x39 stale}
      - {series: 'provider_operator_upgrade_member{kind="K",namespace="n",name="a",stage="Commit"}', values: _x70 1x100}
    alert_rule_test:
      - eval_time: 65m
        alertname: ProviderUpgradeWaiting
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An upgrade has not stabilized for an hour.
              runbook_url: docs/runbooks.md#providerupgradewaiting
      - {eval_time: 160m, alertname: ProviderUpgradeWaiting}

  - name: a rollback alerts at once, until the Provider moves on
    interval: 1m
    input_series:
      - {series: 'provider_operator_rolled_back{kind="K",namespace="n",name="a",version="v1.1.0"}', values: 1x2 stale}
    alert_rule_test:
      - eval_time: 1m
        alertname: ProviderRolledBack
        exp_alerts:
          - exp_labels: {kind: K, namespace: n, name: a, version: v1.1.0, severity: warning}
            exp_annotations:
              summary: K n/a failed at v1.1.0, and is rolled back.
              runbook_url: docs/runbooks.md#providerrolledback
      - {eval_time: 4m, alertname: ProviderRolledBack}
