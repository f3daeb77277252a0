import base64
from datetime import UTC, date, datetime

import httpx2
import pytest

from codalta.codes import Sex
from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.attachments.extraction import extract_text
from codalta_integrations.fhir.client.lookup import Directory, find_subject
from codalta_integrations.fhir.client.rest import FhirClient, FhirOptions
from codalta_integrations.fhir.errors import AmbiguousError, NoMatchError, UnavailableError
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.fhir.inbound.notifications import read_resource
from codalta_integrations.fhir.inbound.references import resolve_references
from codalta_integrations.fhir.inbound.subscriptions import changed_since, dated_between, register
from codalta_integrations.intake import IntakeOptions
from codalta_integrations.submission import Action, Identifier, Reference
from tests.support.fhir_server import add_encounter, add_patient, create, fhir_server, read, search, update
from tests.support.messages import ENCOUNTER_SYSTEM, PATIENT_SYSTEM, document_reference

SYSTEMS = IdentifierSystems(patient=PATIENT_SYSTEM, encounter=ENCOUNTER_SYSTEM)
OPTIONS = IntakeOptions()


@pytest.fixture(scope="module")
def url():
    with fhir_server() as address:
        yield address


@pytest.fixture
def client(url):
    with FhirClient(FhirOptions(url=url)) as opened:
        yield opened


def number(value):
    return Reference(identifiers=(Identifier(value=value),))


def test_patient_and_encounter_are_found_by_identifier_or_reference(client, url):
    patient = add_patient(url, "1")
    add_patient(url, "1", system="urn:oid:2.999.9")
    encounter = add_encounter(url, "V1", patient)
    for links in (
        (number("1"), number("V1")),
        (Reference(reference=f"{url}/{patient}"), Reference(reference=encounter)),
    ):
        subject = find_subject(Directory(client), *links, SYSTEMS)
        assert (subject.patient, subject.encounter) == (patient, encounter)
    assert (
        find_subject(Directory(client), number("1"), number("V1"), IdentifierSystems(patient=PATIENT_SYSTEM)).encounter
        is None
    )


@pytest.mark.parametrize("value", ["2,3", "a b&c=d#e+ñ%"])
def test_an_identifier_stays_one_value_in_a_search(client, url, value):
    add_patient(url, value[0])
    patient = add_patient(url, value)
    assert find_subject(Directory(client), number(value), Reference(), SYSTEMS).patient == patient


def replaced_by(patient):
    return [{"type": "replaced-by", "other": {"reference": patient}}]


def test_a_merged_patient_stands_for_the_survivor(client, url):
    survivor = add_patient(url, "M3")
    first = add_patient(url, "M1", link=replaced_by(add_patient(url, "M2", link=replaced_by(survivor))))
    left, moved = add_encounter(url, "VM1", first), add_encounter(url, "VM3", survivor)
    for person in (number("M1"), number("M3"), Reference(reference=first, identifiers=number("M3").identifiers)):
        subjects = [find_subject(Directory(client), person, number(visit), SYSTEMS) for visit in ("VM1", "VM3")]
        assert [(each.patient, each.encounter) for each in subjects] == [(survivor, left), (survivor, moved)]


def test_nothing_is_guessed(client, url):
    patient, other = add_patient(url, "4"), add_patient(url, "5")
    add_patient(url, "5")
    add_encounter(url, "V5", other)
    add_patient(url, "6", link=replaced_by("Patient/absent"))
    add_patient(url, "6a", link=replaced_by(patient) + replaced_by(other))
    add_patient(url, "6b", link=replaced_by(f"{url}/another-server/{patient}"))
    circle = add_patient(url, "6c")
    update(url, read(url, circle) | {"link": replaced_by(circle)})
    cases = [
        (number("absent"), Reference(), NoMatchError, "patient is not on"),
        (Reference(reference="Patient/absent"), Reference(), NoMatchError, "patient is not on"),
        *((number(each), Reference(), NoMatchError, "merged") for each in ("6", "6a", "6b", "6c")),
        (number("4"), number("absent"), NoMatchError, "encounter is not on"),
        (number("5"), Reference(), AmbiguousError, "several patients"),
        (
            Reference(reference=other, identifiers=number("4").identifiers),
            Reference(),
            AmbiguousError,
            "several patients",
        ),
        (number("4"), number("V5"), AmbiguousError, "another patient's"),
        (Reference(reference=f"{url}/another-server/{patient}"), Reference(), AmbiguousError, "no identifier"),
    ]
    for person, visit, error, words in cases:
        with pytest.raises(error, match=words):
            find_subject(Directory(client), person, visit, SYSTEMS)


def linked(address, **elements):
    return read_resource(document_reference("") | {"content": [{"attachment": {"url": address}}], **elements}, OPTIONS)


def test_a_binary_and_the_patients_particulars_are_fetched(client, url):
    patient = add_patient(url, "7", gender="male", birthDate="2016-03-01")
    visit = {"encounter": [{"reference": add_encounter(url, "V7", patient, kind="EMER", period={"end": "2026-02-28"})}]}
    data = base64.b64encode("Neumonía.".encode()).decode()
    binary = create(url, {"resourceType": "Binary", "contentType": "text/plain", "data": data})
    submission = linked(f"{url}/{binary}", subject={"reference": patient}, context=visit, date="2026-03-01T12:00:00Z")
    completed = resolve_references(client, submission, OPTIONS)
    assert extract_text(completed.content) == "Neumonía."
    assert (completed.sex, round(completed.age_years), completed.inpatient) == (Sex.MALE, 10, False)
    assert completed.visit.discharged.date() == date(2026, 2, 28)
    assert [each.value for named in (completed.patient, completed.encounter) for each in named.identifiers] == [
        "7",
        "V7",
    ]
    with pytest.raises(UnreadableError, match="larger than 5 bytes"):
        resolve_references(client, submission, IntakeOptions(max_attachment_bytes=5))


def test_a_binary_behind_a_signed_address_is_read_from_the_server_and_is_no_news_each_time(client, url):
    binary = create(url, {"resourceType": "Binary", "contentType": "text/plain", "data": "QXNtYS4="})
    stored = f"{url}/storage/{binary.removeprefix('Binary/')}/{read(url, binary)['meta']['versionId']}"
    first, again = (linked(f"{stored}?Expires={at}&Signature=x{at}", id="signed") for at in (1, 2))
    assert first.digest == again.digest
    assert extract_text(resolve_references(client, first, OPTIONS).content) == "Asma."
    with pytest.raises(UnreadableError, match="not a Binary"):
        resolve_references(client, linked(stored), OPTIONS)


def test_the_poll_sees_new_and_retracted_reports_and_the_backfill_whole_days(client, url):
    start = datetime.now(UTC)
    days = [create(url, document_reference("Asma.", date=f"2020-03-0{day}T12:00:00Z")) for day in (1, 2, 3)]
    create(url, document_reference("Normal.") | {"type": {"coding": [{"code": "RX"}]}})
    update(url, read(url, days[0]) | {"status": "entered-in-error"})
    seen = {each.document_id: each.action for each in changed_since(client, start, OPTIONS)}
    assert seen == {days[0]: Action.RETRACT, days[1]: Action.CODE, days[2]: Action.CODE}
    assert [each.document_id for each in dated_between(client, date(2020, 3, 2), date(2020, 3, 2), OPTIONS)] == days[
        1:2
    ]


def test_the_poll_and_the_backfill_find_a_report_however_it_is_marked_and_only_once(client, url):
    start, coded, other = datetime.now(UTC), {"coding": [{"code": "18842-5"}]}, {"coding": [{"code": "RX"}]}
    marks = [
        {"type": other, "category": [coded]},
        {"type": {"text": "Informe de alta"}},
        {"type": other, "category": [{"text": "Epicrisis"}]},
        {"type": coded | {"text": "Informe de alta"}, "category": [coded]},
        {"type": {"text": "Informe de alta de enfermería"}},
    ]
    *wanted, _ = (create(url, document_reference("Asma.", date="2021-03-01T12:00:00Z") | mark) for mark in marks)
    day = date(2021, 3, 1)
    for found in (changed_since(client, start, OPTIONS), dated_between(client, day, day, OPTIONS)):
        assert sorted(each.document_id for each in found) == sorted(wanted)


def refuse_searches_without_type(client, monkeypatch, status):
    send = client._http.send

    def refusing(request, **options):
        return send(request, **options) if "type" in request.url.params else httpx2.Response(status, request=request)

    monkeypatch.setattr(client._http, "send", refusing)


@pytest.mark.parametrize("status", [400, 403, 501])
def test_a_server_that_searches_only_by_type_is_still_polled(client, url, monkeypatch, status):
    start = datetime.now(UTC)
    refuse_searches_without_type(client, monkeypatch, status)
    report = create(url, document_reference("Asma."))
    assert [each.document_id for each in changed_since(client, start, OPTIONS)] == [report]


def test_an_outage_of_a_later_search_fails_the_poll(client, monkeypatch):
    refuse_searches_without_type(client, monkeypatch, 503)
    with pytest.raises(UnavailableError):
        list(changed_since(client, datetime.now(UTC), OPTIONS))


def test_registering_twice_leaves_one_subscription(client, url):
    options = IntakeOptions(document_types=frozenset({"DS", "18842-5", "Informe de alta"}))
    assert register(client, f"{url}/hook", "old", options) == register(client, f"{url}/hook", "new", options)
    (subscription,) = search(url, "Subscription")
    assert subscription["criteria"] == "DocumentReference?type=18842-5,DS"
    assert subscription["channel"]["header"] == ["Authorization: Bearer new"]
