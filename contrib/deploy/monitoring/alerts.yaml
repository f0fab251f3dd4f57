# Prometheus rules for karmada-sched. A full fleet fires none of them, nor does a change of leader.
groups:
  - name: karmada-sched
    rules:
      - alert: KarmadaSchedNoLeader
        # Only a scheduler that leads, and has read the control plane, has waiting_bindings. The
        # second part is for one job of several; every scheduler has evictions_total.
        expr: |
          absent(karmada_sched_waiting_bindings)
          or (
            group by (job) (leader_election_master_status and on (job, instance) karmada_sched_evictions_total)
            unless group by (job) (karmada_sched_waiting_bindings)
            and on () karmada_sched_waiting_bindings
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the scheduler is at work, so it places nothing.
          description: Look at the scheduler's pods and log, and run `karmada-sched doctor`. Karmada's own may hold the Lease.
      - alert: KarmadaSchedConfigurationNotInForce
        expr: karmada_sched_config_up_to_date == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} still uses its old configuration."
          description: Its log says why. Mend the file soon, since a bad one stops start-up.
      - alert: KarmadaSchedQueueNotMoving
        expr: max by (job) (karmada_sched_longest_wait_seconds{cause="Turn"}) > 600
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A binding has had no decision for {{ $value | humanizeDuration }}.
          description: Look for a slow plugin or estimator, or for a slow API server.
      - alert: KarmadaSchedBindingsFail
        expr: max by (job) (karmada_sched_waiting_bindings{cause="Fault"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Bindings fail for a fault, and not for lack of room: {{ $value }}."
          description: A plugin is broken, a write is refused, or a binding cannot be read. Their conditions say which.
      - alert: KarmadaSchedMemberOutOfSight
        # For each replica, since a standby that cannot see a member would lead without it.
        expr: karmada_sched_member_state{state="synced"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not know the nodes of {{ $labels.cluster }}."
          description: That member gets only what fits on no other. Run `karmada-sched doctor`.
      - alert: KarmadaSchedPodsStranded
        expr: |
          sum by (job) (increase(karmada_sched_placements_total{outcome="stranded"}[1h])) > 3
          and
          sum by (job) (increase(karmada_sched_placements_total{outcome="stranded"}[1h]))
            > 0.1 * sum by (job) (increase(karmada_sched_placements_total{outcome=~"started|stranded"}[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The pods of over a tenth of the last hour's placements did not start.
          description: The bindings' Stranded events say why.
      - alert: KarmadaSchedEvictionsWasteWork
        expr: |
          sum by (job, resource) (increase(karmada_sched_lost_work_seconds_total{resource!~"pods|memory"}[6h]))
            > 0.25 * 6 * 3600 * max by (job, resource) (
              max_over_time(sum by (job, instance, resource) (karmada_sched_tenant_usage)[6h:5m]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Evictions have thrown away over a quarter of six hours' use of {{ $labels.resource }}.
          description: Look at the priorities, and at Preemption's minRunSeconds and afterSeconds.
      - alert: KarmadaSchedTokensNotRenewed
        # For the Helm chart, by kube-state-metrics in the host cluster. The second part is for a
        # CronJob that has never succeeded.
        expr: |
          time() - (
            max by (namespace) (kube_cronjob_status_last_successful_time{cronjob="karmada-sched-access"})
            or max by (namespace) (kube_cronjob_created{cronjob="karmada-sched-access"})
          ) > 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The CronJob karmada-sched-access in {{ $labels.namespace }} has not succeeded for {{ $value | humanizeDuration }}.
          description: It renews the servers' tokens, which last a week. Look at its pods' log, and whether it is suspended.
