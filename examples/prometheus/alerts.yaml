# Alerts on the agents' metrics. Scrape port 7448 of every host, as the job "sealer".
groups:
  - name: sealer
    rules:
      - alert: SealerAgentDown
        expr: up{job="sealer"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} does not answer, so that host is not repaired."
      - alert: SealerNoQuorum
        expr: max by (cluster) (sealer_quorum) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The masters of {{ $labels.cluster }} have no leader. See `sealer-seed status`."
      - alert: SealerEtcdAlarm
        expr: sealer_etcd_alarms > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The etcd of {{ $labels.cluster }} refuses writes. See `sealer-seed status`."
      - alert: SealerEtcdNearlyFull
        expr: sealer_etcd_size_bytes / sealer_etcd_quota_bytes > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The etcd member on {{ $labels.node }} is near its quota. Delete objects, or raise quota-backend-bytes."
      - alert: SealerHostFailing
        expr: sealer_host_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A step keeps failing on {{ $labels.instance }}. See `sealer-seed status`."
      - alert: SealerHostsNotReady
        expr: sealer_hosts - sealer_hosts_ready > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} host(s) of {{ $labels.cluster }} are not ready."
      - alert: SealerRepairsRepeat
        expr: increase(sealer_repairs_total[1h]) > 20
        labels: {severity: warning}
        annotations:
          summary: "Something keeps undoing the repairs on {{ $labels.instance }}. See `sealer-seed events`."
      - alert: SealerPausedForLong
        expr: sealer_host_paused == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is paused, so it is not repaired and renews no certificate."
      - alert: SealerCertificateEnding
        expr: sealer_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.certificate }} on {{ $labels.instance }} ends within 14 days."
      - alert: SealerBackupFailing
        expr: sealer_backup_failing == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The scheduled backup on {{ $labels.instance }} fails. See `sealer-seed status`."
      - alert: SealerBackupOld
        expr: time() - sealer_last_backup_timestamp_seconds > 2 * (sealer_backup_interval_seconds > 0)
        labels: {severity: critical}
        annotations:
          summary: "The newest backup on {{ $labels.instance }} is older than two intervals."
      - alert: SealerOffSiteBackupFailing
        expr: sealer_offsite_backup_failing == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The off-site backup of {{ $labels.cluster }} fails. See `sealer-seed status`."
      - alert: SealerOffSiteBackupOld
        expr: max by (cluster) (time() - sealer_last_offsite_backup_timestamp_seconds > 2 * (sealer_backup_interval_seconds > 0))
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} has no off-site backup from the last two intervals."
