"""An Encounter or a merged Patient that is posted by itself."""

from tests.support.fhir_server import add_patient, update
from tests.support.messages import document_reference, mdm


def test_an_encounter_discharges_a_stay_before_its_report_and_may_take_that_back(desk, browser, fake):
    def stays():
        return [(each["state"], (each["discharged"] or "")[:10], len(each["documents"])) for each in browser.stays()]

    encounter = fake.resources["Encounter/2"] | {"period": {"end": "2025-12-30"}}
    desk.post(update(fake.url, encounter))
    assert stays() == [("no_report", "2025-12-30", 0)]
    named = {"subject": {"reference": "Patient/1"}, "context": {"encounter": [{"reference": "Encounter/2"}]}}
    desk.post(document_reference("asma", id="a", **named))
    assert stays() == [("pending", "2025-12-30", 1)]
    desk.post(update(fake.url, encounter | {"status": "in-progress"}))
    assert stays() == [("pending", "", 1)]


def test_a_merged_patient_s_codes_move_at_once(desk, browser, fake, record):
    survivor = add_patient(fake.url, "2002")
    desk.take(mdm("asma", visit="V"))
    link = {"type": "replaced-by", "other": {"reference": survivor}}
    desk.post(update(fake.url, fake.resources["Patient/1"] | {"link": [link]}))
    assert (record(), record(survivor)) == ([], ["asma*"])
    desk.take(mdm("gota", document="B", visit="V", patient="2002"))
    assert [(each["patient"], len(each["documents"])) for each in browser.stays()] == [("2002", 2)]
