"""promtool plays each trouble against a healthy installation, and checks exactly which alerts fire, and when."""

import json
import re

import pytest
import yaml

from tests.deployment.tools import CHART, ROOT, run

ALERTS = [rule for group in yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"] for rule in group["rules"]]

DIAGNOSES = 'kind="diagnosis",status="proposed"'
CODING_UP = 'up{component="coding"}'
LEDGER_UP = 'codalta_ledger_up{instance="a"}'
OTHER_LEDGER_UP = 'codalta_ledger_up{instance="b"}'
ACCEPTED = 'codalta_messages_total{outcome="accepted"}'
REFUSED = 'codalta_messages_total{outcome="refused"}'
DRIFT = 'codalta_drift_documents_total{instance="a"}'
WAKEUP_ERRORS = 'codalta_wakeup_errors_total{instance="a"}'
POLL_ERRORS = 'codalta_stage_errors_total{stage="polling"}'
CODING_BACKLOG = 'codalta_backlog_documents{stage="coding",traffic="live"}'
OLDEST = 'codalta_backlog_oldest_seconds{stage="coding",traffic="live"}'
HELD = 'codalta_stalled_documents{state="held",reason="scanned"}'
NO_MATCH = 'codalta_stalled_documents{state="waiting",reason="no_match"}'
UNAVAILABLE = 'codalta_stalled_documents{state="waiting",reason="unavailable"}'
WRITTEN = 'codalta_resources_total{action="written"}'
DOCUMENTS = f"codalta_codes_per_document_count{{{DIAGNOSES}}}"
UNCODED = f'codalta_codes_per_document_bucket{{{DIAGNOSES},le="0.0"}}'
REJECTED = 'codalta_reviewed_codes_total{outcome="rejected"}'

# One sample a minute, in promtool's notation: "5+2x9" starts at 5 and adds 2 nine times, and "_" is no sample.
HEALTHY = {
    CODING_UP: "1x1500",
    'up{component="delivery"}': "1x1500",
    LEDGER_UP: "1x1500",
    OTHER_LEDGER_UP: "1x1500",
    ACCEPTED: "0+1x1500",
    REFUSED: "3x1500",
    DRIFT: "2x1500",
    WAKEUP_ERRORS: "7x1500",
    CODING_BACKLOG: "5x1500",
    'codalta_backlog_documents{stage="delivery",traffic="live"}': "5x1500",
    OLDEST: "30x1500",
    'codalta_backlog_oldest_seconds{stage="coding",traffic="backfill"}': "0+60x1500",
    HELD: "4x1500",
    NO_MATCH: "2x1500",
    WRITTEN: "0+5x1500",
    'codalta_pack_info{pack="one",instance="a"}': "1x1500",
    'codalta_pack_info{pack="one",instance="b"}': "1x1500",
    DOCUMENTS: "0+10x1500",
    UNCODED: "0+1x1500",
    'codalta_reviewed_codes_total{outcome="accepted"}': "0+6x1500",
    'codalta_reviewed_codes_total{outcome="added"}': "0+6x1500",
    REJECTED: "0+1x1500",
    'codalta_stalled_documents{state="held",reason="unsigned"}': "0+1x1500",
}
# The alert, what differs from health, a minute at which it is still quiet, and one at which it fires.
TROUBLES = [
    ("CodaltaNoListener", {LEDGER_UP: "1x9 stale", OTHER_LEDGER_UP: "1x9 stale"}, 12, 14),
    ("CodaltaLedgerDown", {LEDGER_UP: "0x20", OTHER_LEDGER_UP: "0x20"}, 1, 3),
    ("CodaltaNoWorker", {CODING_UP: "0x20"}, 9, 11),
    ("CodaltaNoWorker", {'up{component="delivery"}': "_"}, 9, 11),
    ("CodaltaNoWorker", {CODING_UP: "_", 'up{component="all"}': "0x20"}, 9, 11),
    ("CodaltaBrokerUnreachable", {WAKEUP_ERRORS: "0+30x20"}, 5, 7),
    ("CodaltaFhirUnavailable", {UNAVAILABLE: "0x9 1x30", WRITTEN: "0+5x9 45x30"}, 27, 30),
    ("CodaltaBacklogOld", {OLDEST: "0+60x30"}, 20, 22),
    ("CodaltaChoreFailing", {POLL_ERRORS: "0+0.2x40"}, 30, 32),
    ("CodaltaMessagesRefused", {REFUSED: "0x9 1x20"}, 9, 11),
    ("CodaltaRecordDrift", {DRIFT: "2x9 3x20"}, 9, 11),
    ("CodaltaNoArrivals", {ACCEPTED: "0+1x30 30x1470"}, 1440, 1480),
    ("CodaltaDocumentsFailed", {'codalta_stalled_documents{state="failed",reason="error"}': "1x20"}, 4, 6),
    ("CodaltaDocumentsHeld", {HELD: "4x9 5x60"}, 39, 41),
    ("CodaltaPatientsNotFound", {NO_MATCH: "10x70"}, 59, 61),
    ("CodaltaMixedPacks", {'codalta_pack_info{pack="two",instance="c"}': "1x40"}, 29, 31),
    ("CodaltaFewCodes", {UNCODED: "0+6x30"}, 15, 20),
    ("CodaltaLowAcceptance", {REJECTED: "0+4x90"}, 65, 75),
]
HICCUPS = {
    "nothing": {},
    "one listener loses the database": {LEDGER_UP: "0x90"},
    "idle workers are scaled to zero": {CODING_UP: "_", CODING_BACKLOG: "0x90"},
    "one process takes both queues": {
        CODING_UP: "_",
        'up{component="delivery"}': "_",
        'up{component="all"}': "1x90",
    },
    "one wake-up is lost": {WAKEUP_ERRORS: "0x9 1x80"},
    "one poll fails": {POLL_ERRORS: "0x9 1x80"},
    "the FHIR server restarts": {UNAVAILABLE: "0x9 8x9 0x70", WRITTEN: "0+5x9 45x9 50+5x70"},
    "the FHIR server fails on one document and takes the others": {UNAVAILABLE: "1x90"},
    "a rollout changes the pack": {'codalta_pack_info{pack="two",instance="c"}': "1x9 stale"},
    "a few documents get no code": {DOCUMENTS: "0+0.1x90", UNCODED: "0+0.1x90"},
}


def expect(folder, changes, firing_by_minute):
    series = [
        {"series": name.replace("{", '{job="codalta",'), "values": values}
        for name, values in (HEALTHY | changes).items()
    ]
    expectations = [
        {
            "expr": 'count by (alertname, job) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f'{{alertname="{name}", job="codalta"}}', "value": 1} for name in names],
        }
        for minute, names in firing_by_minute.items()
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": expectations}
    (folder / "test.yaml").write_text(json.dumps({"rule_files": [str(CHART / "alerts.yaml")], "tests": [test]}))
    assert "SUCCESS" in run("promtool", "test", "rules", folder / "test.yaml")


@pytest.mark.parametrize(("alert", "changes", "quiet", "firing"), TROUBLES, ids=[each[0] for each in TROUBLES])
def test_a_trouble_raises_its_alert_alone(tmp_path, alert, changes, quiet, firing):
    expect(tmp_path, changes, {quiet: [], firing: [alert]})


@pytest.mark.parametrize("hiccup", HICCUPS)
def test_a_hiccup_raises_nothing(tmp_path, hiccup):
    expect(tmp_path, HICCUPS[hiccup], {minute: [] for minute in range(90)})


def test_every_alert_has_a_trouble_above_and_its_own_runbook_entry():
    names = [alert["alert"] for alert in ALERTS]
    assert set(names) == {trouble[0] for trouble in TROUBLES}
    assert names == re.findall(r"^### (Codalta\w+)$", (ROOT / "docs" / "runbook.md").read_text(), re.M)
    for alert in ALERTS:
        assert alert["annotations"]["runbook_url"] == f"docs/runbook.md#{alert['alert'].lower()}"
        assert alert["labels"]["severity"] in ("warning", "critical")
