from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from random import Random

import pytest

from codalta.codes import Coding, Kind, Report, Span, Status
from codalta_worker.domain.corrections import Corrections
from codalta_worker.domain.decisions import Place, carried_over
from codalta_worker.domain.worksheet import CodedNote, Worksheet
from codalta_worker.review.editing import ChangeRefusedError, Editor
from tests.support.codings import TEXT, code
from tests.support.review import codebook

D, P = Kind.DIAGNOSIS, Kind.PROCEDURE
PNEUMONIA, ASTHMA = code("J18.9", principal=True, poa="S"), code("J45.909", poa="S")


def coding(*codes):
    return Coding(codes=codes, pack="p1", edition="2026")


def sheet_of(coded, text=TEXT, inpatient=True, **more):
    return Worksheet(notes={1: CodedNote(report=Report(text=text, inpatient=inpatient), coding=coded)}, **more)


def words(start, end, note=1):
    return Place(note=note, spans=(Span(start, end),))


class Work:
    def __init__(self, *codes, inpatient=True):
        self.sheet = sheet_of(coding(*codes), inpatient=inpatient)

    def do(self, method, *arguments):
        """A first argument that is a string names a line."""
        editor = Editor(sheet=self.sheet, person="PRUEBA DOS", at=datetime.now(UTC), codebook=codebook())
        if arguments and type(arguments[0]) is str:
            arguments = editor.line(P if arguments[0][0].isdigit() else D, arguments[0]), *arguments[1:]
        self.sheet = getattr(editor, method)(*arguments)

    def statuses(self):
        return [(line.code.code, line.status) for line in self.sheet.lines.values()]

    def delivered(self):
        return {item.code.code: item for item in self.sheet.delivery(1, "key").items}


def test_signing_accepts_proposals_and_leaves_doubts_out():
    work = Work(PNEUMONIA, ASTHMA, code("M10.9", status=Status.REVIEW), code("I10", status=Status.EXCLUDED))
    work.do("sign")
    assert [status for _, status in work.statuses()] == ["accepted", "accepted", "review", "excluded"]
    assert {name: item.verification.person for name, item in work.delivered().items()} == dict.fromkeys(
        ["J18.9", "J45.909"], "PRUEBA DOS"
    )


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ((ASTHMA,), "falta el diagnóstico principal"),
        ((PNEUMONIA, code("M10.9")), "falta el POA de M10.9"),
        ((PNEUMONIA, code("0FT4")), "completar o rechazar 0FT4"),
    ],
)
def test_an_episode_that_could_not_be_reported_cannot_be_signed(codes, message):
    with pytest.raises(ChangeRefusedError, match=message):
        Work(*codes).do("sign")


def test_an_outpatient_needs_no_poa():
    work = Work(code("J18.9", principal=True), inpatient=False)
    work.do("sign")
    assert work.statuses() == [("J18.9", "accepted")]


def test_there_is_one_principal_diagnosis_and_choosing_it_confirms_no_other():
    work = Work(PNEUMONIA, ASTHMA, code("M10.9"))
    work.do("make_principal", "J45.909")
    assert work.delivered()["J18.9"].verification is None
    work.do("make_principal", "M10.9")
    assert [name for name, item in work.delivered().items() if item.code.principal] == ["M10.9"]


def test_a_rejection_can_be_taken_back_whole():
    work = Work(PNEUMONIA)
    work.do("reject", "J18.9")
    assert work.sheet.principal is None
    work.do("accept", "J18.9")
    assert work.delivered()["J18.9"].code == PNEUMONIA


def test_a_replacement_inherits_evidence_poa_and_rank():
    work = Work(PNEUMONIA, ASTHMA)
    work.do("substitute", "J18.9", "j13")
    assert work.statuses() == [("J18.9", "rejected"), ("J13", "accepted"), ("J45.909", "proposed")]
    new = work.delivered()["J13"]
    assert (new.code.principal, new.code.poa, new.code.evidence) == (True, "S", PNEUMONIA.evidence)
    assert not new.machine_made


def test_an_added_code_quotes_its_words_and_may_be_exempt_from_poa():
    work = Work(PNEUMONIA)
    work.do("add", D, "Z90.49", words(2, 10))
    added = work.delivered()["Z90.49"].code
    assert ([each.text for each in added.evidence], added.poa) == (["Neumonía"], "E")


@pytest.mark.parametrize(
    "step",
    [
        ("accept", "0FT4"),
        ("substitute", "0FT4", "0FT44"),
        ("add", D, "J18", None),
        ("add", D, "0FT44ZZ", None),
        ("add", D, "I10", words(5, 5000)),
        ("add", D, "I10", words(2, 10, note=2)),
        ("make_principal", "W19.XXXA"),
        ("make_principal", "0FT44ZZ"),
        ("set_poa", "0FT44ZZ", "S"),
        ("reject", "K21.9"),
    ],
)
def test_what_would_be_invalid_is_refused(step):
    with pytest.raises(ChangeRefusedError):
        Work(code("0FT4"), code("0FT44ZZ"), code("W19.XXXA")).do(*step)


def test_completing_a_code_is_no_rejection_of_it():
    work = Work(PNEUMONIA, ASTHMA, code("0FT4"), code("M10.9", status=Status.REVIEW, poa="S"))
    for step in [("reject", "J45.909"), ("substitute", "0FT4", "0FT44ZZ"), ("accept", "M10.9"), ("sign",)]:
        work.do(*step)
    assert work.sheet.outcomes() == {(D, "accepted"): 1, (D, "rejected"): 1, (D, "added"): 1, (P, "completed"): 1}
    made = Corrections.of(work.sheet)
    assert (made.added, made.rejected, made.count) == (((D, "M10.9"),), ((D, "J45.909"),), 3)


def test_a_later_pack_adds_nothing_to_a_signed_episode_and_takes_nothing_from_it():
    work = Work(PNEUMONIA)
    work.do("sign")
    work.sheet = replace(work.sheet, notes=sheet_of(coding(replace(ASTHMA, principal=True))).notes)
    assert list(work.delivered()) == ["J18.9"]
    assert work.delivered()["J18.9"].code.evidence == PNEUMONIA.evidence


@pytest.mark.parametrize("same_patient", [True, False])
def test_on_a_new_text_a_decision_stands_only_where_the_machine_reads_alike(same_patient):
    work = Work(PNEUMONIA, ASTHMA, code("M10.9"), code("I10", status=Status.REVIEW))
    for step in [("accept", "J18.9"), ("accept", "J45.909"), ("reject", "M10.9"), ("reject", "I10")]:
        work.do(*step)
    work.do("add", D, "K21.9", words(2, 10))
    text = f"Adenda. {TEXT}"
    new = coding(code("J18.9", text), code("J45.909", text, status=Status.EXCLUDED), code("I10", text))
    decisions = carried_over(work.sheet.decisions, sheet_of(new, text).coding, changed=[1], same_patient=same_patient)
    sheet = sheet_of(new, text, decisions=decisions)
    assert [each.code for each in decisions if not each.outdated] == ["J18.9", "M10.9"] * same_patient
    quotes = [each.text for line in sheet.lines.values() for each in line.code.evidence]
    assert quotes == ["Neumonía derecho", "Asma", "Asma"]
    assert {"J45.909", "K21.9"}.isdisjoint(item.code.code for item in sheet.delivery(1, "key").items)
    assert sheet.gaps[0][0] == "outdated"


def test_the_coders_principal_diagnosis_comes_back_after_a_rejection():
    work = Work(PNEUMONIA, ASTHMA)
    work.do("make_principal", "J45.909")
    work.do("reject", "J45.909")
    assert work.sheet.principal is None
    work.do("accept", "J45.909")
    assert work.sheet.principal.code == "J45.909"


@pytest.mark.parametrize("seed", range(20))
def test_undoing_goes_back_through_every_change(seed):
    def shown():
        return [(line.code, line.status, line.times) for line in work.sheet.lines.values()]

    random, states = Random(seed), []
    work = Work(PNEUMONIA, ASTHMA, code("M10.9", status=Status.REVIEW), code("0FT44ZZ"), code("0FT4"))
    for _ in range(40):
        name, before, steps = random.choice(work.statuses())[0], shown(), len(work.sheet.workings.steps)
        kind, new = random.choice([(D, "I10"), (D, "M10.9"), (P, "0FT44ZZ"), (P, "0W9930Z")])
        changes = [("accept", name), ("reject", name), ("make_principal", name), ("set_poa", name, "N")]
        changes += [("move", name, random.randrange(5)), ("set_times", name, 2), ("substitute", name, new)]
        changes += [("quote", name, words(2, 10)), ("unquote", name, 0), ("add", kind, new, None)]
        with suppress(ChangeRefusedError):
            work.do(*random.choice(changes))
        states += [before] * (len(work.sheet.workings.steps) - steps)
        assert sum(line.code.principal for line in work.sheet.lines.values()) <= 1
    assert len(states) > 5
    for state in reversed(states):
        work.do("undo")
        assert shown() == state
