# promtool test rules deploy/prometheus/alerts.test.yml
#
# Each alert is shown quiet and then firing, beside a healthy series that never sets it off.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="streamnb", instance="a"}', values: 1x4 0x10}
      - {series: 'up{job="streamnb", instance="b"}', values: 1x15}
    alert_rule_test:
      - {alertname: StreamnbDown, eval_time: 6m, exp_alerts: []}
      - alertname: StreamnbDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamnb, instance: a}
            exp_annotations:
              summary: Prometheus cannot reach a.
              action: &down Read the last line of the worker's log. If it is running, check the scrape's token.
      - alertname: StreamnbDown # and when no worker is left to discover
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamnb}
            exp_annotations: {summary: Prometheus cannot reach any worker., action: *down}

  - name: not ready
    interval: 1m
    input_series:
      - {series: 'streamnb_ready{job="j", instance="a"}', values: 1x4 0x10}
      - {series: 'streamnb_ready{job="j", instance="b"}', values: 0 0 1x15}
    alert_rule_test:
      - {alertname: StreamnbNotReady, eval_time: 2m, exp_alerts: []}
      - {alertname: StreamnbNotReady, eval_time: 7m, exp_alerts: []}
      - alertname: StreamnbNotReady
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a}
            exp_annotations:
              summary: a is running, but cannot learn.
              action: GET /readyz gives the reason. Check Kafka, or let a new worker finish catching up.

  - name: stalled, but not while it waits for Kafka
    interval: 1m
    input_series:
      - {series: 'streamnb_heartbeat_timestamp_seconds{job="j", instance="a"}', values: 0+60x5 300x10}
      - {series: 'streamnb_ready{job="j", instance="a"}', values: 1x15}
      - {series: 'streamnb_heartbeat_timestamp_seconds{job="j", instance="b"}', values: 0x15}
      - {series: 'streamnb_ready{job="j", instance="b"}', values: 0x15}
    alert_rule_test:
      - {alertname: StreamnbStalled, eval_time: 9m, exp_alerts: []}
      - alertname: StreamnbStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a}
            exp_annotations:
              summary: a has been in one step for over 5 minutes.
              action: Let a rebuild finish. Otherwise check its disk and restart it, which loses nothing.

  - name: lagging, but not after a short burst
    interval: 1m
    input_series:
      - {series: 'streamnb_consumer_lag_events{job="j", instance="a"}', values: 90000x4 0x9 20000x20}
      - {series: 'streamnb_consumer_lag_events{job="j", instance="b"}', values: 10000x4 0x30}
    alert_rule_test:
      - {alertname: StreamnbLagging, eval_time: 4m, exp_alerts: []}
      - {alertname: StreamnbLagging, eval_time: 12m, exp_alerts: []}
      - alertname: StreamnbLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: 20k events are waiting in Kafka.
              action: Start more workers, up to one for each partition of the input.

  - name: a replica behind, but not by one scrape
    interval: 1m
    input_series:
      - {series: 'streamnb_log_position{job="j", instance="a"}', values: 0+100x15 1500x15}
      - {series: 'streamnb_log_position{job="j", instance="b"}', values: 90+100x30}
    alert_rule_test:
      - {alertname: StreamnbReplicaBehind, eval_time: 15m, exp_alerts: []}
      - alertname: StreamnbReplicaBehind
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a}
            exp_annotations:
              summary: The model of a is over 2 minutes older than another worker's.
              action: Check its processor, disk and way to Kafka. Start a new worker from a backup.

  - name: dead letters, but not a trickle
    interval: 1m
    input_series:
      - {series: 'streamnb_events_total{job="j", instance="a"}', values: 0+1000x50}
      - {series: 'streamnb_dead_letters_total{job="j", instance="a"}', values: 0+1x20 120+100x29}
    alert_rule_test:
      - {alertname: StreamnbDeadLettersRising, eval_time: 20m, exp_alerts: []}
      - alertname: StreamnbDeadLettersRising
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: 10% of the events are being rejected.
              action: Read the reasons with `streamnb inspect --dead-letters`. Mend the sender, and send them again.

  - name: accuracy falling, but not on a handful of labels
    interval: 1m
    input_series:
      - {series: 'streamnb_rolling_accuracy{job="j", model="a"}', values: 0.95x79 0.7x20}
      - {series: 'streamnb_rolling_labels{job="j", model="a"}', values: 1000x100}
      - {series: 'streamnb_rolling_accuracy{job="j", model="b"}', values: 0.95x79 0.7x20}
      - {series: 'streamnb_rolling_labels{job="j", model="b"}', values: 20x100}
    alert_rule_test:
      - {alertname: StreamnbAccuracyFalling, eval_time: 85m, exp_alerts: []}
      - alertname: StreamnbAccuracyFalling
        eval_time: 99m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a}
            exp_annotations:
              summary: The accuracy of model a is 20% below the day's mean.
              action: See the confusion matrix on the live page. If one source teaches wrong labels, `streamnb undo --source` it.

  - name: labels stopped, but not for an idle model
    interval: 1h
    input_series:
      - {series: 'streamnb_lessons_total{job="j", model="a", outcome="learned"}', values: 0+1x6 6x30}
      - {series: 'streamnb_predictions_total{job="j", model="a"}', values: 0+100x36}
      - {series: 'streamnb_lessons_total{job="j", model="b", outcome="learned"}', values: 6x36}
      - {series: 'streamnb_predictions_total{job="j", model="b"}', values: 600x36}
    alert_rule_test:
      - {alertname: StreamnbLabelsStopped, eval_time: 26h, exp_alerts: []}
      - alertname: StreamnbLabelsStopped
        eval_time: 32h
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a}
            exp_annotations:
              summary: Model a is predicting, but has learned nothing for a day.
              action: Check what sends the labels. If streamnb_waiting_labels grows, their ids match no event's.

  - name: drift, for half an hour
    interval: 1m
    input_series:
      - {series: 'streamnb_drifts_total{job="j", model="a"}', values: 0x9 1x50}
      - {series: 'streamnb_drifts_total{job="j", model="b"}', values: 3x60}
    alert_rule_test:
      - {alertname: StreamnbDrift, eval_time: 9m, exp_alerts: []}
      - {alertname: StreamnbDrift, eval_time: 45m, exp_alerts: []}
      - alertname: StreamnbDrift
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: info, job: j, model: a}
            exp_annotations:
              summary: The error rate of model a has risen.
              action: Label the unsure events on the live page. If accuracy does not return, look for a changed input or a bad source.

  - name: faulty fields, but not a few
    interval: 1m
    input_series:
      - {series: 'streamnb_input_events_total{job="j", model="a"}', values: 0+100x40}
      - {series: 'streamnb_input_faults_total{job="j", model="a", fault="missing"}', values: 0x19 0+100x20}
      - {series: 'streamnb_input_faults_total{job="j", model="a", fault="unknown"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: StreamnbInputFaults, eval_time: 20m, exp_alerts: []}
      - alertname: StreamnbInputFaults
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a, fault: missing}
            exp_annotations:
              summary: Events for model a have fields with the fault missing.
              action: The live page names the fields. Mend the sender; if the change is meant, teach the model events of the new form.

  - name: a field that drifts, but not for a moment
    interval: 1m
    input_series:
      - {series: 'streamnb_input_drift{job="j", model="a", field="amount"}', values: 0.01x19 0.6x20}
      - {series: 'streamnb_input_drift{job="j", model="a", field="plan"}', values: 0.02x30 0.5x3 0.02x6}
    alert_rule_test:
      - {alertname: StreamnbInputDrift, eval_time: 30m, exp_alerts: []}
      - alertname: StreamnbInputDrift
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a, field: amount}
            exp_annotations:
              summary: Field amount is no longer as model a learned it.
              action: Look for a changed unit, default or sender. If the change is real, send fresh labels.

  - name: scores that collapse
    interval: 1m
    input_series:
      - {series: 'streamnb_score_spread{job="j", model="a"}', values: 2x79 0.1x20}
      - {series: 'streamnb_score_spread{job="j", model="b"}', values: 2x79 1x20}
    alert_rule_test:
      - {alertname: StreamnbScoresCollapsed, eval_time: 85m, exp_alerts: []}
      - alertname: StreamnbScoresCollapsed
        eval_time: 99m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a}
            exp_annotations:
              summary: Model a gives nearly the same score to every event.
              action: Its input has probably lost a field. See the input faults and drift on the live page.

  - name: unmatched labels, but not a few, nor those that a new worker reads again
    interval: 1m
    input_series:
      - {series: 'streamnb_unmatched_labels_total{job="j", instance="a"}', values: 500+1x39 600+100x20}
      - {series: 'streamnb_unmatched_labels_total{job="j", instance="new"}', values: 0+13x39 600+100x20}
      - {series: 'streamnb_lessons_total{job="j", instance="a", outcome="learned"}', values: 0+100x60}
    alert_rule_test:
      - {alertname: StreamnbLabelsUnmatched, eval_time: 39m, exp_alerts: []}
      - alertname: StreamnbLabelsUnmatched
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: Labels are being lost, because they find no event.
              action: Check that labels name the ids and models of their events. If they come late, raise limits.pending_events.

  - name: an old checkpoint, but not while the log stands still
    interval: 4m
    input_series:
      - {series: 'streamnb_checkpoint_timestamp_seconds{job="j"}', values: 3600x600}
      - {series: 'streamnb_log_position{job="j"}', values: 0+5x600}
      - {series: 'streamnb_checkpoint_timestamp_seconds{job="idle"}', values: 3600x600}
      - {series: 'streamnb_log_position{job="idle"}', values: 7x600}
    alert_rule_test:
      - {alertname: StreamnbCheckpointOld, eval_time: 26h, exp_alerts: []}
      - alertname: StreamnbCheckpointOld
        eval_time: 36h
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: The lesson log grows, and no checkpoint has been written for a day.
              action: The workers' logs say why. Check that they can write to the place for checkpoints.

  - name: a precision that is not kept, but not for a moment
    interval: 1m
    input_series:
      - {series: 'streamnb_precision_kept{job="j", model="a"}', values: 1x9 0x20}
      - {series: 'streamnb_precision_kept{job="j", model="b"}', values: 1x9 0x5 1x15}
    alert_rule_test:
      - {alertname: StreamnbPrecisionNotKept, eval_time: 20m, exp_alerts: []}
      - alertname: StreamnbPrecisionNotKept
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a}
            exp_annotations:
              summary: Model a cannot keep its precision, so all its verdicts are unsure.
              action: "`streamnb inspect` says why. Label the unsure verdicts, whether they are right or wrong."

  - name: audits below the target, but not within chance
    interval: 1m
    input_series:
      - {series: 'streamnb_precision_target{job="j", model="a"}', values: 0.98x30}
      - {series: 'streamnb_audited_precision_bound{job="j", model="a", side="high"}', values: 0.99x9 0.96x20}
      - {series: 'streamnb_precision_target{job="j", model="b"}', values: 0.98x30}
      - {series: 'streamnb_audited_precision_bound{job="j", model="b", side="high"}', values: 0.99x30}
      - {series: 'streamnb_audited_precision_bound{job="j", model="b", side="low"}', values: 0.9x30}
    alert_rule_test:
      - {alertname: StreamnbAuditedPrecisionLow, eval_time: 20m, exp_alerts: []}
      - alertname: StreamnbAuditedPrecisionLow
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a}
            exp_annotations:
              summary: The audits of model a are below its target, beyond chance.
              action: Check that people label every audit, not only the wrong ones. Then check the recent ok verdicts, and raise model.audit.

  - name: audits that nobody labels, but not those of a nightly job
    interval: 5m
    input_series:
      - {series: 'streamnb_audits_total{job="j", model="a", stage="marked"}', values: 0+1x400}
      - {series: 'streamnb_audits_total{job="j", model="a", stage="labelled"}', values: 0x400}
      - {series: 'streamnb_audits_total{job="j", model="b", stage="marked"}', values: 0+1x400}
      - {series: 'streamnb_audits_total{job="j", model="b", stage="labelled"}', values: 0x287 288x112}
    alert_rule_test:
      - {alertname: StreamnbAuditsUnanswered, eval_time: 20h, exp_alerts: []}
      - alertname: StreamnbAuditsUnanswered
        eval_time: 26h
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a}
            exp_annotations:
              summary: Few of the audits of model a get a label.
              action: Send the predictions that are marked for audit to people. Without their labels, the precision is only an estimate.

  - name: a careless source
    interval: 1m
    input_series:
      - {series: 'streamnb_source_trust{job="j", model="a", source="eve"}', values: 1x4 0.2x10}
      - {series: 'streamnb_source_trust{job="j", model="a", source="ann"}', values: 0.9x15}
    alert_rule_test:
      - {alertname: StreamnbSourceCareless, eval_time: 4m, exp_alerts: []}
      - alertname: StreamnbSourceCareless
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a, source: eve}
            exp_annotations:
              summary: Model a no longer believes the source eve.
              action: Look at its labels on the live page. If they are wrong, `streamnb undo --source` takes them back.

  - name: a source that echoes
    interval: 1m
    input_series:
      - {series: 'streamnb_source_echoes{job="j", model="a", source="router"}', values: 0x4 1x10}
      - {series: 'streamnb_source_echoes{job="j", model="a", source="ann"}', values: 0x15}
    alert_rule_test:
      - {alertname: StreamnbSourceEchoes, eval_time: 4m, exp_alerts: []}
      - alertname: StreamnbSourceEchoes
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a, source: router}
            exp_annotations:
              summary: The source router only repeats the verdicts of model a.
              action: Stop it from writing verdicts back as labels. Then `streamnb undo --source` takes them back.

  - name: labels that come too late, but not a stray one
    interval: 1m
    input_series:
      - {series: 'streamnb_late_labels_total{job="j", model="a"}', values: 0x4 10+10x10}
      - {series: 'streamnb_late_labels_total{job="j", model="b"}', values: 0x4 1x10}
    alert_rule_test:
      - {alertname: StreamnbLabelsTooLate, eval_time: 4m, exp_alerts: []}
      - alertname: StreamnbLabelsTooLate
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, model: a}
            exp_annotations:
              summary: Labels for model a come after their events have been dropped.
              action: Raise limits.pending_events, or the limit that the worker's log names, or send labels sooner.
