# Alerts for Prometheus. `promtool test rules alerts.test.yml` tests them.
groups:
  - name: quorate
    rules:
      - alert: QuorateNodeDown
        expr: up{job="quorate"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: "On its machine, `quorate doctor --home DIR` says why."

      - alert: QuorateNoQuorum
        expr: quorate_has_quorum == 0 and quorate_seated == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches too few validators to commit"
          description: "`quorate doctor` names those that are missing."

      - alert: QuorateStalled
        expr: min_over_time(quorate_pending_transactions[2m]) > 0 and changes(quorate_height[2m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Transactions wait on {{ $labels.instance }}, and no block comes"
          description: "Run `quorate doctor` with the --node of each validator."

      - alert: QuorateDiverged
        expr: quorate_diverged == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} computes another state than the network"
          description: "Run the release that the others run, remove data/state, and restart."

      - alert: QuorateKeyRunsTwice
        expr: increase(quorate_net_handshakes_refused_total{cause="duplicate_key"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} sees one key in two processes"
          description: "Stop one of them now. The log names the key."

      - alert: QuorateMisbehaviour
        expr: quorate_offenders > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has proof that a validator misbehaved"
          description: "See `quorate ops evidence`, and replace the validator."

      - alert: QuorateDiskFilling
        expr: predict_linear(quorate_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within six hours"
          description: "Enlarge it, or set storage.keep_blocks."

      - alert: QuorateDiskLow
        expr: quorate_disk_free_bytes < clamp_max(quorate_disk_size_bytes / 10, 10 * 2 ^ 30)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full"
          description: "Enlarge it, or set storage.keep_blocks."

      - alert: QuorateValidatorMissing
        expr: quorate_validators_voting < quorate_validators and quorate_seated == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} hears only {{ $value }} of the validators"
          description: "`quorate doctor` names those that are missing."

      - alert: QuorateLeaseLost
        expr: quorate_voting == 0 and quorate_seated == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is a validator that casts no votes"
          description: "Make sure that its key runs nowhere else, then run `quorate validators readmit`."

      - alert: QuorateNotReady
        expr: quorate_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not been ready for ten minutes"
          description: "/readyz and `quorate doctor` give the reason."

      - alert: QuoratePeerMismatch
        expr: increase(quorate_net_handshakes_refused_total{cause=~"genesis|version|wrong_key"}[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} and a peer refuse each other ({{ $labels.cause }})"
          description: "`quorate doctor` names the peer and the difference."

      - alert: QuorateClockSkew
        expr: max without (peer) (abs(quorate_peer_clock_offset_seconds)) > quorate_max_clock_drift_seconds / 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clocks of {{ $labels.instance }} and a peer are {{ $value }} s apart"
          description: "Set the wrong clock, and keep it right with NTP."

      - alert: QuorateViewsTimeOut
        expr: increase(quorate_view_change_reasons_total{reason="timeout"}[10m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Leaders keep timing out on {{ $labels.instance }}"
          description: "`quorate ops participation` shows whose turns are missed."

      - alert: QuorateLaneFull
        expr: rate(quorate_lane_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Lane {{ $labels.lane }} on {{ $labels.instance }} keeps turning transactions away"
          description: "See `quorate ops lanes`; raise the capacity of the lane, or send less."

      - alert: QuorateSnapshotsFail
        expr: increase(quorate_snapshots_failed_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not make a snapshot, so it prunes no further"
          description: "Its log gives the cause."
