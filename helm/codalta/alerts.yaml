# Compose loads this file as it is. The chart puts in the release's job label and the runbook's address.
groups:
  - name: codalta.service
    rules:
      - alert: CodaltaNoListener
        expr: absent(codalta_ledger_up{job="codalta"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No listener answers, so no report is taken.
          runbook_url: docs/runbook.md#codaltanolistener

      - alert: CodaltaLedgerDown
        expr: max by (job) (codalta_ledger_up{job="codalta"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No listener can write to the database, so no report is taken.
          runbook_url: docs/runbook.md#codaltaledgerdown

      # Only while there is work, because an autoscaler may take workers to zero. `all` takes both queues.
      - alert: CodaltaNoWorker
        expr: |
          max by (job, component) (
            label_replace(codalta_backlog_documents{job="codalta", stage!~"delivery|sending"}, "component", "coding", "", "")
            or label_replace(codalta_backlog_documents{job="codalta", stage=~"delivery|sending"}, "component", "delivery", "", "")
          ) > 0
          unless on (job, component) label_replace(up{job="codalta"} == 1, "component", "coding", "component", "all")
          unless on (job, component) label_replace(up{job="codalta"} == 1, "component", "delivery", "component", "all")
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Documents are waiting and no {{ $labels.component }} worker answers.
          runbook_url: docs/runbook.md#codaltanoworker

      - alert: CodaltaBrokerUnreachable
        expr: sum by (job) (rate(codalta_wakeup_errors_total{job="codalta"}[3m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The broker cannot be reached. Reports are taken but not coded.
          runbook_url: docs/runbook.md#codaltabrokerunreachable

      # A server that takes other documents is up. The one that it keeps failing on ends as failed.
      - alert: CodaltaFhirUnavailable
        expr: |
          max by (job) (codalta_stalled_documents{job="codalta", state="waiting", reason="unavailable"}) > 0
          unless sum by (job) (increase(codalta_resources_total{job="codalta"}[5m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The FHIR server or the HL7 receiver is down, or refuses the credentials.
          runbook_url: docs/runbook.md#codaltafhirunavailable

      - alert: CodaltaBacklogOld
        expr: max by (job, stage) (codalta_backlog_oldest_seconds{job="codalta", traffic="live"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A live document has waited over 15 minutes for {{ $labels.stage }}.
          runbook_url: docs/runbook.md#codaltabacklogold

      - alert: CodaltaChoreFailing
        expr: sum by (job, stage) (increase(codalta_stage_errors_total{job="codalta", stage=~"polling|purging|reconciling"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} job keeps failing.
          runbook_url: docs/runbook.md#codaltachorefailing

  - name: codalta.documents
    rules:
      - alert: CodaltaMessagesRefused
        expr: sum by (job, channel, cause) (increase(codalta_messages_total{job="codalta", outcome="refused"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A message over {{ $labels.channel }} was refused as {{ $labels.cause }}, and will not be coded unless it is sent again.
          runbook_url: docs/runbook.md#codaltamessagesrefused

      - alert: CodaltaRecordDrift
        expr: sum by (job) (increase(codalta_drift_documents_total{job="codalta"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: The FHIR server held other codes than the ledger wanted, and the reconciler is mending them.
          runbook_url: docs/runbook.md#codaltarecorddrift

      - alert: CodaltaNoArrivals
        expr: sum by (job) (increase(codalta_messages_total{job="codalta", outcome="accepted", cause!="adt"}[1h])) == 0
        for: 23h
        labels: {severity: warning}
        annotations:
          summary: No report has arrived for a day.
          runbook_url: docs/runbook.md#codaltanoarrivals

      - alert: CodaltaDocumentsFailed
        expr: max by (job, reason) (codalta_stalled_documents{job="codalta", state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Documents have used all their attempts ({{ $labels.reason }}).
          runbook_url: docs/runbook.md#codaltadocumentsfailed

      # On growth, because a scanned page stays held for good. Unsigned documents are the coders' worklist.
      - alert: CodaltaDocumentsHeld
        expr: |
          max by (job, reason) (codalta_stalled_documents{job="codalta", state="held", reason!~"unsigned|no_report"})
          > min by (job, reason) (min_over_time(codalta_stalled_documents{job="codalta", state="held", reason!~"unsigned|no_report"}[1d]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More documents have been held in the last day ({{ $labels.reason }}).
          runbook_url: docs/runbook.md#codaltadocumentsheld

      - alert: CodaltaPatientsNotFound
        expr: max by (job) (codalta_stalled_documents{job="codalta", state="waiting", reason="no_match"}) >= 10
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Ten or more documents await a patient or encounter that the FHIR server lacks.
          runbook_url: docs/runbook.md#codaltapatientsnotfound

  - name: codalta.quality
    rules:
      - alert: CodaltaMixedPacks
        expr: count by (job) (count by (job, pack) (codalta_pack_info{job="codalta"})) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Workers are coding with different packs.
          runbook_url: docs/runbook.md#codaltamixedpacks

      - alert: CodaltaFewCodes
        expr: |
          sum by (job) (increase(codalta_codes_per_document_bucket{job="codalta", kind="diagnosis", status="proposed", le="0.0"}[6h]))
          / (sum by (job) (increase(codalta_codes_per_document_count{job="codalta", kind="diagnosis", status="proposed"}[6h])) >= 20)
          > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most recent documents got no proposed diagnosis.
          runbook_url: docs/runbook.md#codaltafewcodes

      - alert: CodaltaLowAcceptance
        expr: |
          sum by (job) (increase(codalta_reviewed_codes_total{job="codalta", outcome="accepted"}[1d]))
          / (sum by (job) (increase(codalta_reviewed_codes_total{job="codalta", outcome=~"accepted|rejected"}[1d])) >= 100)
          < 0.7
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Coders accepted under 70% of the proposed codes that they judged in the last day.
          runbook_url: docs/runbook.md#codaltalowacceptance
