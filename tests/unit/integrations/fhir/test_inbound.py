import base64
import json
from datetime import datetime

import pytest
from fhir.resources.R4B.operationoutcome import OperationOutcome
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Sex
from codalta_integrations.attachments.extraction import extract_text
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.fhir.inbound.notifications import Notification, answer, read_request
from codalta_integrations.intake import IgnoreCause, IntakeOptions, Refused
from codalta_integrations.submission import Action, Identifier, Reference, Submission
from codalta_integrations.visits import DischargeKind, Visit
from tests.support.messages import DISCHARGE_SUMMARY, PATIENT_SYSTEM, document_reference, stored_and_read

TEXT = "Neumonía."
PATIENT = {
    "resourceType": "Patient",
    "id": "p",
    "identifier": [{"system": PATIENT_SYSTEM, "value": "1001"}],
    "gender": "female",
    "birthDate": "1946-03-01",
}


def request(body):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return read_request(data, IntakeOptions(max_attachment_bytes=1000))


def read(body):
    (outcome,) = request(body).outcomes
    return outcome


def bundle(kind, *resources):
    entries = [{"fullUrl": f"urn:uuid:{n}", "resource": each} for n, each in enumerate(resources)]
    return {"resourceType": "Bundle", "type": kind, "entry": entries}


def status(kind, focus=None):
    event = {"name": "notification-event", "part": [{"name": "focus", "valueReference": {"reference": focus}}]}
    return {"resourceType": "Parameters", "parameter": [{"name": "type", "valueCode": kind}, *[event] * bool(focus)]}


def relation(code, target="DocumentReference/0/_history/3"):
    return {"relatesTo": [{"code": code, "target": {"reference": target}}]}


COMPOSITION = {
    "resourceType": "Composition",
    "identifier": {"system": "urn:oid:2.999.3", "value": "A"},
    "status": "final",
    "type": DISCHARGE_SUMMARY,
    "date": "2026-03-01",
    "subject": {"reference": "urn:uuid:1"},
    "section": [{"title": "Juicio", "section": [{"title": "Principal", "text": {"div": f"<div>{TEXT}</div>"}}]}],
}


def test_a_document_reference():
    meta = {"versionId": "4", "lastUpdated": "2026-03-01T12:00:00.1234567Z"}
    master = {"system": "urn:oid:2.999.3", "value": "A"}
    submission = read(document_reference(TEXT, id="7", meta=meta, masterIdentifier=master, unknownElement=1))
    assert (submission.document_id, submission.aliases) == ("DocumentReference/7", ("urn:oid:2.999.3|A",))
    assert (submission.control_id, submission.changed_at.hour) == ("4", 12)
    assert submission.patient == Reference(identifiers=(Identifier(system=PATIENT_SYSTEM, value="1001"),))
    assert extract_text(submission.content) == TEXT


def test_documents_without_an_id_are_told_apart_by_patient_and_content():
    documents = [(TEXT, "1"), (TEXT, "1"), (TEXT, "2"), ("Asma.", "1")]
    assert len({read(document_reference(text, patient=patient)).document_id for text, patient in documents}) == 3


@pytest.mark.parametrize(
    ("elements", "action", "signed", "parent"),
    [
        ({"docStatus": "preliminary"}, Action.CODE, False, None),
        ({"docStatus": "amended"}, Action.CODE, True, None),
        (relation("appends"), Action.APPEND, None, "DocumentReference/0"),
        (relation("replaces"), Action.REPLACE, None, "DocumentReference/0"),
        (relation("replaces", "DocumentReference/7"), Action.CODE, None, None),
        (relation("signs"), Action.CODE, None, None),
        ({"status": "superseded"}, Action.RETRACT, None, None),
        ({"status": "entered-in-error", "content": [], "type": {}}, Action.RETRACT, None, None),
        ({"docStatus": "entered-in-error"}, Action.RETRACT, None, None),
    ],
)
def test_life_cycle_signals(elements, action, signed, parent):
    submission = read(document_reference(TEXT, id="7") | elements)
    assert (submission.action, submission.signed, submission.parent_id) == (action, signed, parent)


def renditions(*attachments):
    return read(document_reference(TEXT) | {"content": [{"attachment": each} for each in attachments]})


def inline(data, media_type="text/plain"):
    return {"contentType": media_type, "data": base64.b64encode(data).decode()}


PDF = inline(b"%PDF-", "application/pdf")


def test_the_plainest_rendition_is_taken():
    assert renditions(PDF, inline(b"Dx: gota.")).content[0].data == b"Dx: gota."
    assert renditions(PDF, {"contentType": "text/plain", "data": "!"}).content[0].data == b"%PDF-"


@pytest.mark.parametrize("note", [inline(b"Se adjunta el informe."), inline(b"<p>Informe de alta</p>", "text/html")])
def test_a_cover_note_comes_with_its_report(note):
    assert [each.data for each in renditions(note, PDF).content] == [base64.b64decode(note["data"]), b"%PDF-"]
    assert renditions(note, {"contentType": "application/pdf", "url": "Binary/1"}).content[1].url == "Binary/1"
    assert "base64" in renditions(note, PDF | {"data": "!"}).reason


def test_a_section_without_title_or_narrative_is_read_from_its_code_and_entries():
    states = {"Gota": "confirmed", "Asma": "refuted", "Anemia": "provisional"}
    conditions = [
        {
            "resourceType": "Condition",
            "id": name,
            "code": {"text": name},
            "verificationStatus": {"coding": [{"code": state}]},
        }
        for name, state in states.items()
    ]
    section = {
        "code": {"coding": [{"code": "11535-2"}]},
        "entry": [{"reference": f"Condition/{name}"} for name in states],
    }
    submission = read(bundle("document", COMPOSITION | {"section": [section]}, PATIENT, *conditions))
    assert extract_text(submission.content).split("\n\n") == ["Diagnósticos al alta", "Gota", "Sospecha de Anemia"]


def test_a_document_bundle():
    submission = read(bundle("document", COMPOSITION, PATIENT) | {"timestamp": "2026-03-01T12:00:00Z"})
    assert extract_text(submission.content).split() == ["Juicio", "Principal", TEXT]
    assert (submission.document_id, submission.sex, submission.age_years) == ("urn:oid:2.999.3|A", Sex.FEMALE, 80)
    assert submission.patient == Reference(identifiers=(Identifier(system=PATIENT_SYSTEM, value="1001"),))


def test_a_transaction_brings_its_binary_and_its_patients_id_is_not_taken_for_the_servers():
    binary = {"resourceType": "Binary", "contentType": "text/plain", "data": base64.b64encode(b"Asma.").decode()}
    elements = {"content": [{"attachment": {"url": "urn:uuid:1"}}], "subject": {"reference": "Patient/p"}}
    submission = read(bundle("transaction", document_reference(TEXT) | elements, binary, PATIENT))
    assert (extract_text(submission.content), submission.patient.reference) == ("Asma.", None)


def test_a_contained_patient():
    submission = read(document_reference(TEXT, contained=[PATIENT]) | {"subject": {"reference": "#p"}})
    assert (submission.patient.identifiers[0].value, submission.sex) == ("1001", Sex.FEMALE)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{}",
        bundle("history", status("event-notification")),
        bundle("history", status("event-notification", "DocumentReference/7"), {}),
        bundle("history", {"resourceType": "SubscriptionStatus", "type": "event-notification"}),
    ],
)
def test_a_notification_without_its_document_asks_for_a_search(body):
    assert request(body) == Notification(search=True)


def test_a_notification_with_a_document_and_a_deletion():
    body = bundle("history", status("event-notification", "DocumentReference/7"), document_reference(TEXT, id="7"))
    body["entry"].append({"request": {"method": "DELETE", "url": "DocumentReference/6"}})
    events = [(each.action, each.document_id) for each in request(body).outcomes]
    assert events == [(Action.CODE, "DocumentReference/7"), (Action.RETRACT, "DocumentReference/6")]
    assert answer(request(body))[0] == 202


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (bundle("history", status("handshake")), IgnoreCause.NO_EVENT),
        (bundle("history", status("heartbeat")), IgnoreCause.NO_EVENT),
        (bundle("history", status("event-notification", "Encounter/1")), IgnoreCause.NO_EVENT),
        (bundle("collection", PATIENT), IgnoreCause.NO_REPORT),
        (document_reference(TEXT) | {"type": {"text": "Radiología"}}, IgnoreCause.DOCUMENT_TYPE),
    ],
)
def test_what_is_ignored(body, cause):
    assert (read(body).cause, answer(request(body))[0]) == (cause, 200)


REFUSALS = [
    (b'{"PRUEBA": ', 400, "not JSON in UTF-8 at line 1"),
    (b'{"resourceType": "\\ud800"}', 400, "not JSON"),
    (b"[" * 100_000, 400, "nested too deeply"),
    (bundle("batch") | {"entry": [{}] * 100_000}, 413, "JSON elements"),
    (bundle("batch", *[document_reference("a" * 600)] * 2), 413, "attachments exceed"),
    (b'["PRUEBA"]', 400, "resourceType"),
    (b"<DocumentReference/>", 422, "XML"),
    (PATIENT, 422, "not a DocumentReference"),
    (document_reference(TEXT) | {"subject": "PRUEBA"}, 400, "DocumentReference.subject"),
    (document_reference(TEXT) | {"subject": {"display": "PRUEBA"}}, 422, "no patient"),
    (document_reference(TEXT, id="PRUEBA\x00"), 400, "DocumentReference.id"),
    (document_reference(TEXT) | {"status": "PRUEBA"}, 422, "status"),
    (document_reference(TEXT, docStatus="Preliminary"), 400, "not preliminary"),
    (document_reference(""), 422, "no attachment"),
    (document_reference(TEXT) | {"content": [{"attachment": {"data": "PRUEBA, uno"}}]}, 400, "base64"),
    (document_reference("a" * 1001), 413, "1,000 bytes"),
    (bundle("document", PATIENT), 422, "no Composition"),
    (bundle("batch", *[document_reference(TEXT)] * 101), 413, "100 documents"),
]


@pytest.mark.parametrize(("body", "expected", "words"), REFUSALS, ids=[words for *_, words in REFUSALS])
def test_a_refusal_names_its_cause_and_quotes_nothing(body, expected, words):
    http_status, outcome = answer(request(body))
    (issue,) = OperationOutcome.model_validate(outcome).issue
    assert (http_status, issue.severity) == (expected, "error")
    assert words in issue.diagnostics
    assert "PRUEBA" not in issue.diagnostics


def damaged(element, path, value):
    if not path or not element or not isinstance(element, dict | list):
        return value
    copy = element.copy()
    key = list(element if isinstance(element, dict) else range(len(element)))[path[0] % len(element)]
    copy[key] = damaged(element[key], path[1:], value)
    return copy


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from([document_reference(TEXT, contained=[PATIENT]), bundle("document", COMPOSITION, PATIENT)]),
    st.lists(st.integers(0, 20), min_size=1, max_size=7),
    st.sampled_from([None, 1, "", "x", [], {}, [[]], [None], {"resourceType": []}]),
)
def test_any_element_may_have_the_wrong_shape(resource, path, value):
    notification = request(damaged(resource, path, value))
    http_status, body = answer(notification)
    refused = any(isinstance(outcome, Refused) for outcome in notification.outcomes)
    errors = [issue for issue in OperationOutcome.model_validate(body).issue if issue.severity == "error"]
    assert (http_status >= 400) == refused == bool(errors)
    for outcome in notification.outcomes:
        assert not isinstance(outcome, Submission) or stored_and_read(outcome) == outcome


NHC = Identifier(value="1", authority="HOSPITAL", type="PI")
CARD = Identifier(value="2", authority="SALUD", type="HC")
ELSEWHERE = Identifier(value="3", authority="OTRO", type="MR")


@pytest.mark.parametrize(
    ("identifiers", "systems", "expected"),
    [
        ([Identifier(value="1")], {"patient": "nhc"}, [("nhc", "1")]),
        ([CARD, NHC], {"patient": "nhc"}, [("nhc", "1")]),
        ([CARD], {"patient": "nhc"}, []),
        ([NHC], {}, []),
        ([NHC, ELSEWHERE], {"patient": "nhc"}, []),
        ([NHC, ELSEWHERE], {"authorities": {"hospital": "nhc"}}, [("nhc", "1")]),
        ([ELSEWHERE], {"patient": "nhc", "authorities": {"HOSPITAL": "nhc"}}, []),
        ([CARD, NHC], {"authorities": {"^HC": "cip", "HOSPITAL^PI": "nhc"}}, [("cip", "2"), ("nhc", "1")]),
        ([CARD, NHC], {"patient": "nhc", "authorities": {"^HC": "cip"}}, [("cip", "2"), ("nhc", "1")]),
        ([Identifier(value="1", system="oid", authority="H")], {"patient": "nhc"}, [("nhc", "1")]),
        ([Identifier(value="1", system="oid", authority="H")], {}, [("oid", "1")]),
        ([Identifier(value="1", system="stated")], {"patient": "nhc"}, [("stated", "1")]),
    ],
)
def test_a_number_is_searched_only_in_its_own_system(identifiers, systems, expected):
    assert IdentifierSystems(**systems).patient_tokens(Reference(identifiers=tuple(identifiers))) == expected


ENCOUNTER = {
    "resourceType": "Encounter",
    "id": "e",
    "status": "finished",
    "period": {"start": "2025-12-22", "end": "2025-12-31T23:30:00Z"},
    "serviceType": {"coding": [{"code": "MIR", "display": "Medicina Interna"}]},
    "hospitalization": {"dischargeDisposition": {"coding": [{"code": "exp"}]}},
}


def visit_in(encounter):
    return read(document_reference(TEXT, contained=[encounter], context={"encounter": [{"reference": "#e"}]})).visit


def test_an_encounter_gives_the_visit_by_the_hospitals_day():
    visit = visit_in(ENCOUNTER)
    assert (visit.service, visit.discharge_kind) == ("MIR", DischargeKind.DEATH)
    assert (visit.admitted.date().isoformat(), visit.discharged.date().isoformat()) == ("2025-12-22", "2026-01-01")


def test_an_encounter_under_way_has_no_discharge():
    admitted = datetime.fromisoformat("2025-12-22T00:00+01:00")
    assert visit_in(ENCOUNTER | {"status": "in-progress"}) == Visit(admitted=admitted, service="MIR")


def test_a_malformed_period_loses_no_report():
    assert visit_in(ENCOUNTER | {"period": "ayer"}) == Visit()


@pytest.mark.parametrize("kind", ["document", "transaction", "history"])
def test_a_bundle_that_is_labelled_as_a_test_gives_nothing(kind):
    body = bundle(kind, {"resourceType": "Composition"}, document_reference(TEXT))
    body["entry"].append({"request": {"method": "DELETE", "url": "DocumentReference/1"}})
    assert read(body | {"meta": {"security": [{"code": "HTEST"}]}}).cause == "not_production"


@pytest.mark.parametrize(
    ("status", "event", "discharged"),
    [
        ("finished", "discharged", True),
        ("in-progress", "discharge_cancelled", False),
        ("cancelled", "admission_cancelled", False),
    ],
)
def test_an_encounter_by_itself_is_news_of_its_visit(status, event, discharged):
    news = read(ENCOUNTER | {"status": status, "subject": {"reference": "Patient/p"}, "identifier": [{"value": "V1"}]})
    assert (news.event, bool(news.visit.discharged)) == (event, discharged)
    assert (news.patient.values, news.encounter.values) == ({"Patient/p"}, {"Encounter/e", "V1"})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"class": {"code": "AMB"}}, "message_type"),
        ({"status": "planned"}, "message_type"),
        ({"subject": {}}, "missing"),
        ({"meta": {"security": [{"code": "HTEST"}]}}, "not_production"),
    ],
)
def test_other_encounters_are_ignored_or_refused(changes, cause):
    assert read(ENCOUNTER | {"subject": {"reference": "Patient/p"}} | changes).cause == cause


def test_a_patient_is_read_only_for_one_link_to_the_survivor():
    first, second = ({"type": "replaced-by", "other": {"reference": f"Patient/{name}"}} for name in "qr")
    (pair,) = read(PATIENT | {"link": [first, second | {"type": "seealso"}]}).pairs
    assert (pair.retired.values, pair.survivor.values) == ({"Patient/p", "1001"}, {"Patient/q"})
    for links in ([], [first, second], [{"type": "replaced-by"}]):
        refused = read(PATIENT | {"link": links})
        assert (refused.cause, refused.envelope.control_id) == ("unsupported", "")
