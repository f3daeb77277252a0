"""Compares the FHIR server, the ledger's stays and the HL7 receiver with the model, family by family."""

from collections import Counter, defaultdict
from typing import NamedTuple

from codalta_worker.ledger import reviews, stays
from tests.support.service import code_of, is_principal, stands

DIFFERENT, SHARED, SIGNED = "different", "stays of two reports", "signed stays"


class Condition(NamedTuple):
    patient: str
    stay: str
    code: str
    status: str
    principal: bool


class LedgerStay(NamedTuple):
    patient: str
    notes: int
    discharged: str | None
    signed: bool
    # A coder must choose its principal diagnosis, having decided on the one that the model would.
    undecided: bool


def judge(world, families):
    conditions, texts, held, flagged = defaultdict(list), defaultdict(list), set(), set()
    for each in filter(stands, world.fhir.of_type("Condition")):
        patient, stay = (_id(each[name]) for name in ("subject", "encounter"))
        status = each["verificationStatus"]["coding"][0]["code"]
        conditions[patient[:-1]].append(Condition(patient, stay, code_of(each), status, is_principal(each)))
    for each in filter(stands, world.fhir.of_type("DocumentReference")):
        texts[_id(each["subject"])[:-1]].append(_id(each["subject"]))
    for each in world.desk.summaries_by_id():
        name = each.sender_id.partition("-")[0]
        held |= {name} if each.state in ("held", "failed") else set()
        flagged |= {name} if each.flagged else set()
    known, results = _ledger_stays(world), Counter()
    for family in families:
        name = family.patients[0][:-1]
        own, is_flagged = conditions[name], name in flagged
        fault = _record_fault(family, own, sorted(texts[name]), is_flagged, world.rejected)
        fault = fault or _stay_fault(family, known, world.sent, own, is_flagged)
        verdict = "flagged" if {each[:3] for each in conditions[name]} != family.codes() else "exact"
        if fault:
            verdict = "held" if name in held else DIFFERENT
        if verdict == DIFFERENT:
            print(f"{name}: {fault}. It has {sorted(map(tuple, own))}, and the model {sorted(family.codes())}")
        results[verdict] += len(family.lives)
        results[SHARED] += any(len(family.notes(stay)) > 1 for stay in family.patients)
        results[SIGNED] += sum(each.signed for stay in family.patients for each in known[stay])
    return results


def _id(reference):
    return reference["reference"].partition("/")[2]


def _ledger_stays(world):
    """By visit, those that have a note in force or a discharge."""
    known = defaultdict(list)
    with world.desk.ledger.read() as connection:
        for stay in stays.listed(connection, stays.StayFilters(), 1000):
            review, discharged = reviews.row_of(connection, stay.id), stay.visit.discharged
            undecided = bool(review and review.decisions and not review.principal)
            patient, visit = (each.identifiers[0].value for each in (stay.named.patient, stay.named.encounter))
            if stay.counted or discharged:
                day = discharged and discharged.date().isoformat()
                known[visit[1:]].append(LedgerStay(patient, len(stay.counted), day, stay.state == "signed", undecided))
    return known


def _record_fault(family, conditions, texts, is_flagged, rejected):
    wanted, found = family.codes(), {each[:3] for each in conditions}
    # A code that a coder rejected when no note gave it stays off the record, flagged, if it comes back.
    excused = rejected if is_flagged else set()
    if len(found) < len(conditions) or not {each[1:] for each in wanted - found} <= excused:
        return "a code is doubled or missing"
    if texts != family.texts():
        return f"the texts are for {texts}"
    # What a coder confirmed stays, flagged, when its report is amended or cancelled; but never on the wrong patient.
    allowed = (
        {(family.owner(life.patient), life.patient, "confirmed") for life in family.lives} if is_flagged else set()
    )
    if not {(each.patient, each.stay, each.status) for each in conditions if each[:3] not in wanted} <= allowed:
        return "a code stands that no note gives"
    for stay in family.patients:
        principals = sum(each.principal for each in conditions if each.stay == stay)
        if principals > 1:
            return f"{stay} has {principals} principal diagnoses"
    return None


def _stay_fault(family, known, sent, conditions, is_flagged):
    for name in family.patients:
        notes, owner, discharged = len(family.notes(name)), family.owner(name), family.discharges[name]
        # A merger that only the server shows is learnt by delivering a note.
        owners = {owner, *([name] if not notes else [])}
        expected = [(notes, discharged)] if notes or discharged else []
        if [each[1:3] for each in known[name]] != expected or not {each.patient for each in known[name]} <= owners:
            return f"the ledger has {name} as {known[name]}"
        leads = any(each.principal for each in conditions if each.stay == name)
        if notes and not (leads or is_flagged or known[name][0].undecided):
            return f"{name} has no principal diagnosis"
        own = [each for each in sent if each.encounter.identifiers[0].value == f"V{name}"]
        received = {code.code for code in own[-1].codes} if own else set()
        if any(each.signed for each in known[name]):
            is_right = received == family.stay_codes(name) and own[-1].patient.identifiers[0].value == owner
            if not (is_right and sum(code.principal for code in own[-1].codes) == 1):
                return f"the HL7 receiver has {received} for {name}, which is signed"
        elif received and not notes:
            return f"the HL7 receiver still has codes for {name}"
    return None
