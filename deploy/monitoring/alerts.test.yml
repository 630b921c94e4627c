# Each alert fires for the instance `ill`, and not for `well`, which is a near miss.
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="quorate", instance="ill"}', values: "0x20"}
      - {series: 'up{job="quorate", instance="well"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateNodeDown
        exp_alerts:
          - exp_labels: {severity: critical, job: quorate, instance: ill}
            exp_annotations:
              summary: "ill does not answer"
              description: "On its machine, `quorate doctor --home DIR` says why."

  - interval: 1m
    input_series:
      - {series: 'quorate_has_quorum{job="quorate", instance="ill"}', values: "0x20"}
      - {series: 'quorate_seated{job="quorate", instance="ill"}', values: "1x20"}
      - {series: 'quorate_has_quorum{job="quorate", instance="well"}', values: "0x20"}
      - {series: 'quorate_seated{job="quorate", instance="well"}', values: "0x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateNoQuorum
        exp_alerts:
          - exp_labels: {severity: critical, job: quorate, instance: ill}
            exp_annotations:
              summary: "ill reaches too few validators to commit"
              description: "`quorate doctor` names those that are missing."

  - interval: 1m
    input_series:
      - {series: 'quorate_pending_transactions{job="quorate", instance="ill"}', values: "5x20"}
      - {series: 'quorate_height{job="quorate", instance="ill"}', values: "7x20"}
      - {series: 'quorate_pending_transactions{job="quorate", instance="well"}', values: "5x20"}
      - {series: 'quorate_height{job="quorate", instance="well"}', values: "7+1x20"}
      - {series: 'quorate_pending_transactions{job="quorate", instance="idle"}', values: "0x20"}
      - {series: 'quorate_height{job="quorate", instance="idle"}', values: "7x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateStalled
        exp_alerts:
          - exp_labels: {severity: critical, job: quorate, instance: ill}
            exp_annotations:
              summary: "Transactions wait on ill, and no block comes"
              description: "Run `quorate doctor` with the --node of each validator."

  - interval: 1m
    input_series:
      - {series: 'quorate_diverged{job="quorate", instance="ill"}', values: "1x20"}
      - {series: 'quorate_diverged{job="quorate", instance="well"}', values: "0x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateDiverged
        exp_alerts:
          - exp_labels: {severity: critical, job: quorate, instance: ill}
            exp_annotations:
              summary: "ill computes another state than the network"
              description: "Run the release that the others run, remove data/state, and restart."

  - interval: 1m
    input_series:
      - {series: 'quorate_net_handshakes_refused_total{job="quorate", instance="ill", cause="duplicate_key"}', values: "0+1x20"}
      - {series: 'quorate_net_handshakes_refused_total{job="quorate", instance="well", cause="duplicate_key"}', values: "3x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateKeyRunsTwice
        exp_alerts:
          - exp_labels: {severity: critical, job: quorate, instance: ill, cause: "duplicate_key"}
            exp_annotations:
              summary: "ill sees one key in two processes"
              description: "Stop one of them now. The log names the key."

  - interval: 1m
    input_series:
      - {series: 'quorate_offenders{job="quorate", instance="ill"}', values: "1x20"}
      - {series: 'quorate_offenders{job="quorate", instance="well"}', values: "0x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateMisbehaviour
        exp_alerts:
          - exp_labels: {severity: critical, job: quorate, instance: ill}
            exp_annotations:
              summary: "ill has proof that a validator misbehaved"
              description: "See `quorate ops evidence`, and replace the validator."

  - interval: 1m
    input_series:
      - {series: 'quorate_disk_free_bytes{job="quorate", instance="ill"}', values: "1000-10x20"}
      - {series: 'quorate_disk_free_bytes{job="quorate", instance="well"}', values: "100000-10x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateDiskFilling
        exp_alerts:
          - exp_labels: {severity: critical, job: quorate, instance: ill}
            exp_annotations:
              summary: "The disk of ill will be full within six hours"
              description: "Enlarge it, or set storage.keep_blocks."

  - interval: 1m
    input_series:
      - {series: 'quorate_disk_free_bytes{job="quorate", instance="ill"}', values: "9e9x20"}
      - {series: 'quorate_disk_size_bytes{job="quorate", instance="ill"}', values: "4e12x20"}
      - {series: 'quorate_disk_free_bytes{job="quorate", instance="well"}', values: "2e10x20"}
      - {series: 'quorate_disk_size_bytes{job="quorate", instance="well"}', values: "4e12x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateDiskLow
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill}
            exp_annotations:
              summary: "The disk of ill is nearly full"
              description: "Enlarge it, or set storage.keep_blocks."

  - interval: 1m
    input_series:
      - {series: 'quorate_validators_voting{job="quorate", instance="ill"}', values: "3x20"}
      - {series: 'quorate_validators{job="quorate", instance="ill"}', values: "4x20"}
      - {series: 'quorate_seated{job="quorate", instance="ill"}', values: "1x20"}
      - {series: 'quorate_validators_voting{job="quorate", instance="well"}', values: "4x15 3x4"}
      - {series: 'quorate_validators{job="quorate", instance="well"}', values: "4x20"}
      - {series: 'quorate_seated{job="quorate", instance="well"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateValidatorMissing
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill}
            exp_annotations:
              summary: "ill hears only 3 of the validators"
              description: "`quorate doctor` names those that are missing."

  - interval: 1m
    input_series:
      - {series: 'quorate_voting{job="quorate", instance="ill"}', values: "0x20"}
      - {series: 'quorate_seated{job="quorate", instance="ill"}', values: "1x20"}
      - {series: 'quorate_voting{job="quorate", instance="well"}', values: "0x20"}
      - {series: 'quorate_seated{job="quorate", instance="well"}', values: "0x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateLeaseLost
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill}
            exp_annotations:
              summary: "ill is a validator that casts no votes"
              description: "Make sure that its key runs nowhere else, then run `quorate validators readmit`."

  - interval: 1m
    input_series:
      - {series: 'quorate_ready{job="quorate", instance="ill"}', values: "0x20"}
      - {series: 'quorate_ready{job="quorate", instance="well"}', values: "1x12 0x7"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill}
            exp_annotations:
              summary: "ill has not been ready for ten minutes"
              description: "/readyz and `quorate doctor` give the reason."

  - interval: 1m
    input_series:
      - {series: 'quorate_net_handshakes_refused_total{job="quorate", instance="ill", cause="genesis"}', values: "0+9x20"}
      - {series: 'quorate_net_handshakes_refused_total{job="quorate", instance="well", cause="genesis"}', values: "3x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuoratePeerMismatch
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill, cause: "genesis"}
            exp_annotations:
              summary: "ill and a peer refuse each other (genesis)"
              description: "`quorate doctor` names the peer and the difference."

  - interval: 1m
    input_series:
      - {series: 'quorate_peer_clock_offset_seconds{job="quorate", instance="ill", peer="p"}', values: "-3x20"}
      - {series: 'quorate_max_clock_drift_seconds{job="quorate", instance="ill"}', values: "2x20"}
      - {series: 'quorate_peer_clock_offset_seconds{job="quorate", instance="well", peer="p"}', values: "0.2x20"}
      - {series: 'quorate_max_clock_drift_seconds{job="quorate", instance="well"}', values: "2x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateClockSkew
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill}
            exp_annotations:
              summary: "The clocks of ill and a peer are 3 s apart"
              description: "Set the wrong clock, and keep it right with NTP."

  - interval: 1m
    input_series:
      - {series: 'quorate_view_change_reasons_total{job="quorate", instance="ill", reason="timeout"}', values: "0+5x20"}
      - {series: 'quorate_view_change_reasons_total{job="quorate", instance="well", reason="timeout"}', values: "0+0.5x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateViewsTimeOut
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill, reason: "timeout"}
            exp_annotations:
              summary: "Leaders keep timing out on ill"
              description: "`quorate ops participation` shows whose turns are missed."

  - interval: 1m
    input_series:
      - {series: 'quorate_lane_refused_total{job="quorate", instance="ill", lane="1"}', values: "0+9x20"}
      - {series: 'quorate_lane_refused_total{job="quorate", instance="well", lane="1"}', values: "9x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateLaneFull
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill, lane: "1"}
            exp_annotations:
              summary: "Lane 1 on ill keeps turning transactions away"
              description: "See `quorate ops lanes`; raise the capacity of the lane, or send less."

  - interval: 1m
    input_series:
      - {series: 'quorate_snapshots_failed_total{job="quorate", instance="ill"}', values: "0x9 1x10"}
      - {series: 'quorate_snapshots_failed_total{job="quorate", instance="well"}', values: "0x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateSnapshotsFail
        exp_alerts:
          - exp_labels: {severity: warning, job: quorate, instance: ill}
            exp_annotations:
              summary: "ill could not make a snapshot, so it prunes no further"
              description: "Its log gives the cause."
