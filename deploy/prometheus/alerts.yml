# The thresholds suit a stream of a few events a second or more. Set them for yours.
groups:
  - name: streamnb
    rules:
      - alert: StreamnbDown
        expr: up{job="streamnb"} == 0 or absent(up{job="streamnb"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot reach {{ or $labels.instance `any worker` }}."
          action: Read the last line of the worker's log. If it is running, check the scrape's token.

      - alert: StreamnbNotReady
        expr: streamnb_ready == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is running, but cannot learn."
          action: GET /readyz gives the reason. Check Kafka, or let a new worker finish catching up.

      - alert: StreamnbStalled
        expr: time() - streamnb_heartbeat_timestamp_seconds > 300 and streamnb_ready == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has been in one step for over 5 minutes."
          action: Let a rebuild finish. Otherwise check its disk and restart it, which loses nothing.

      - alert: StreamnbLagging
        expr: sum by (job) (streamnb_consumer_lag_events) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} events are waiting in Kafka."
          action: Start more workers, up to one for each partition of the input.

      - alert: StreamnbReplicaBehind
        expr: >
          streamnb_log_position < on (job) group_left
          max by (job) (min_over_time(streamnb_log_position[2m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The model of {{ $labels.instance }} is over 2 minutes older than another worker's."
          action: Check its processor, disk and way to Kafka. Start a new worker from a backup.

      - alert: StreamnbDeadLettersRising
        expr: >
          sum by (job) (rate(streamnb_dead_letters_total[10m]))
          / sum by (job) (rate(streamnb_events_total[10m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the events are being rejected."
          action: Read the reasons with `streamnb inspect --dead-letters`. Mend the sender, and send them again.

      - alert: StreamnbAccuracyFalling
        expr: >
          avg_over_time(streamnb_rolling_accuracy[1d]) - streamnb_rolling_accuracy > 0.05
          and streamnb_rolling_labels >= 200
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The accuracy of model {{ $labels.model }} is {{ $value | humanizePercentage }} below the day's mean."
          action: See the confusion matrix on the live page. If one source teaches wrong labels, `streamnb undo --source` it.

      - alert: StreamnbLabelsStopped
        expr: >
          sum by (job, model) (increase(streamnb_lessons_total{outcome=~"learned|corrected"}[12h])) == 0
          and sum by (job, model) (increase(streamnb_predictions_total[12h])) > 0
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} is predicting, but has learned nothing for a day."
          action: Check what sends the labels. If streamnb_waiting_labels grows, their ids match no event's.

      - alert: StreamnbDrift
        expr: sum by (job, model) (increase(streamnb_drifts_total[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: "The error rate of model {{ $labels.model }} has risen."
          action: Label the unsure events on the live page. If accuracy does not return, look for a changed input or a bad source.

      - alert: StreamnbInputFaults
        expr: >
          sum by (job, model, fault) (rate(streamnb_input_faults_total[10m])) / on (job, model) group_left
          sum by (job, model) (rate(streamnb_input_events_total[10m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events for model {{ $labels.model }} have fields with the fault {{ $labels.fault }}."
          action: The live page names the fields. Mend the sender; if the change is meant, teach the model events of the new form.

      - alert: StreamnbInputDrift
        expr: avg by (job, model, field) (streamnb_input_drift) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Field {{ $labels.field }} is no longer as model {{ $labels.model }} learned it."
          action: Look for a changed unit, default or sender. If the change is real, send fresh labels.

      - alert: StreamnbScoresCollapsed
        expr: streamnb_score_spread < avg_over_time(streamnb_score_spread[1d]) / 4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} gives nearly the same score to every event."
          action: Its input has probably lost a field. See the input faults and drift on the live page.

      - alert: StreamnbLabelsUnmatched
        expr: >
          min by (job) (increase(streamnb_unmatched_labels_total[30m]))
          > 10 + sum by (job) (increase(streamnb_lessons_total{outcome="learned"}[30m])) / 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Labels are being lost, because they find no event."
          action: Check that labels name the ids and models of their events. If they come late, raise limits.pending_events.

      - alert: StreamnbPrecisionNotKept
        expr: min by (job, model) (streamnb_precision_kept) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} cannot keep its precision, so all its verdicts are unsure."
          action: "`streamnb inspect` says why. Label the unsure verdicts, whether they are right or wrong."

      - alert: StreamnbAuditedPrecisionLow
        expr: >
          max by (job, model) (streamnb_audited_precision_bound{side="high"})
          < max by (job, model) (streamnb_precision_target)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The audits of model {{ $labels.model }} are below its target, beyond chance."
          action: Check that people label every audit, not only the wrong ones. Then check the recent ok verdicts, and raise model.audit.

      - alert: StreamnbAuditsUnanswered
        expr: >
          sum by (job, model) (increase(streamnb_audits_total{stage="marked"}[2d]))
          > 20 + 4 * sum by (job, model) (increase(streamnb_audits_total{stage="labelled"}[2d]))
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "Few of the audits of model {{ $labels.model }} get a label."
          action: Send the predictions that are marked for audit to people. Without their labels, the precision is only an estimate.

      - alert: StreamnbSourceCareless
        expr: min by (job, model, source) (streamnb_source_trust) < 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Model {{ $labels.model }} no longer believes the source {{ $labels.source }}."
          action: Look at its labels on the live page. If they are wrong, `streamnb undo --source` takes them back.

      - alert: StreamnbSourceEchoes
        expr: max by (job, model, source) (streamnb_source_echoes) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} only repeats the verdicts of model {{ $labels.model }}."
          action: Stop it from writing verdicts back as labels. Then `streamnb undo --source` takes them back.

      - alert: StreamnbLabelsTooLate
        expr: sum by (job, model) (increase(streamnb_late_labels_total[10m])) > 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Labels for model {{ $labels.model }} come after their events have been dropped."
          action: Raise limits.pending_events, or the limit that the worker's log names, or send labels sooner.

      - alert: StreamnbCheckpointOld
        expr: >
          time() - max by (job) (streamnb_checkpoint_timestamp_seconds) > 86400
          and max by (job) (changes(streamnb_log_position[1d])) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The lesson log grows, and no checkpoint has been written for a day."
          action: The workers' logs say why. Check that they can write to the place for checkpoints.
