"""Stores what concerns no one document: a visit's course, merged patients, and what the FHIR server says of either."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from codalta_integrations.admissions import MergedPatient, PatientMerge, VisitNews
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.submission import Identifier, Reference, record_number
from codalta_worker.domain.admissions import Admission, opens_stay
from codalta_worker.domain.events import believed_time
from codalta_worker.domain.mergers import Merger, retired_numbers, shares_issuer
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.stays import OnServer, same_person
from codalta_worker.ledger import filing, mergers, numbers, placing, settling, stays
from codalta_worker.ledger.database import Exclusive, Ledger, now
from codalta_worker.ledger.tables import documents, notes

_LATEST_REPORTS = 100


def file_visit(ledger: Ledger, news: VisitNews) -> bool | None:
    """Whether the news changed its stay. None if it is not stored. Only the latest of each fact is kept."""
    with ledger.write(Exclusive.FILING) as connection:
        patient = mergers.survivors(connection, [news.patient])(news.patient)
        named = PatientVisit(patient=patient, encounter=news.encounter)
        if not ((stay := placing.find(connection, named)) or opens_stay(news)):
            return None
        stay = stay or placing.add(connection, named)
        at = believed_time(news.changed_at, news.sent_at, received_at=now(connection))
        changed = placing.admit(connection, stay, Admission.of(news, at))
        settling.settle(connection, [stay])
    return changed


def file_merge(ledger: Ledger, merge: PatientMerge, systems: IdentifierSystems) -> bool:
    """Move the retired patients' stays and codes to the survivors. False if that was known already."""
    with ledger.write(Exclusive.FILING) as connection:
        at = believed_time(merge.changed_at, merge.sent_at, received_at=now(connection))
        new = [merge_patient(connection, pair, at, systems) for pair in merge.pairs]
    return any(new)


def merge_patient(
    connection: sa.Connection, pair: MergedPatient, at: datetime | None, systems: IdentifierSystems
) -> bool:
    """`at` is None for a merger that the FHIR server shows, which is in force whatever was said before."""
    if at is None and mergers.survivors(connection, [pair.retired])(pair.retired).values & pair.survivor.values:
        return False
    at = at or now(connection)
    names = _spellings(connection, pair, systems)
    merged = (Merger(retired=name, survivor=pair.survivor, at=at, received_at=now(connection)) for name in names)
    if not [merger for merger in merged if mergers.add(connection, merger)]:
        return False
    # The stays first and whole, or their notes would leave one by one, as if each had been corrected.
    touched = set()
    for stay, named in _stays_of(connection, names).items():
        survivor = mergers.survivors(connection, [named.patient])(named.patient)
        if survivor != named.patient and stays.load(connection, stay):
            touched.add(placing.rename(connection, stay, replace(named, patient=survivor)))
    touched |= filing.follow_mergers(connection, _documents_of(connection, names))
    settling.settle(connection, touched)
    return True


def learn(connection: sa.Connection, document: int, seen: OnServer, systems: IdentifierSystems) -> None:
    """Store the numbers and dates that the FHIR server has for a document, which may show it to be of a known stay."""
    row = connection.execute(sa.select(*documents.c["status", "header"]).where(documents.c.id == document)).one()
    if PatientVisit.of(row.header) != seen.asked:
        return
    patient, moment = seen.found.patient, now(connection)
    connection.execute(notes.update().where(notes.c.document_id == document).values(on_server=seen))
    numbers.index_numbers(connection, document, replace(row.header, patient=patient, encounter=seen.found.encounter))
    settling.settle(connection, placing.place(connection, document, row.status, row.header, moment))
    if not same_person(survivor := mergers.survivors(connection, [patient])(patient), patient):
        merge_patient(connection, MergedPatient(retired=patient, survivor=survivor), moment, systems)


def _spellings(connection: sa.Connection, pair: MergedPatient, systems: IdentifierSystems) -> list[Reference]:
    """Each name of the retired record: as the merge gives it, in its FHIR system, and as stored documents give it."""

    def tokens(number: Identifier, *, by_default: bool = True) -> set[tuple[str, str]]:
        chosen = systems if by_default else replace(systems, patient=None)
        return set(chosen.patient_tokens(Reference(identifiers=(number,))))

    given = retired_numbers(pair.retired, pair.survivor, systems.patient)
    searched = [Reference(identifiers=tuple(given))] if given else []
    concerned = _documents_of(connection, searched)
    headers = sa.select(documents.c.header).where(documents.c.id.in_(concerned))
    known = [*_stays_of(connection, searched).values(), *map(PatientVisit.of, connection.scalars(headers))]

    named_as_ours = {
        key.partition("^")[0].casefold() for key, to in systems.authorities.items() if to == (systems.patient or to)
    }

    def is_ours(number: Identifier) -> bool:
        """Whether the settings or the stored reports name its issuer, if the merge names one."""
        issuer = (number.authority or (record_number(pair.survivor.identifiers) or number).authority).casefold()
        return not issuer or issuer in named_as_ours or issuer in _issuers_of_reports(connection, concerned)

    def has_one_issuer(number: Identifier) -> bool:
        """If the merge or a stored document names a second issuer, the default system cannot be that of both."""
        namesakes = (each.patient for each in known if number.value in each.patient.values)
        return all(shares_issuer(number, patient) for patient in (pair.survivor, *namesakes))

    ours = list(filter(is_ours, given))
    retired = {token for each in given for token in tokens(each, by_default=each in ours and has_one_issuer(each))}
    # A bare number of another hospital's would match any report that names no issuer.
    given = [number for number in given if number.authority or number.system or number in ours]
    spelt = [*given, *(Identifier(value=value, system=system) for system, value in sorted(retired))]
    references = [pair.retired.reference]
    for patient in (each.patient for each in known):
        same = [each for each in patient.identifiers if record_number([each]) and tokens(each) & retired]
        spelt += same
        references += [patient.reference] if same and patient.reference != pair.survivor.reference else []
    names = [Reference(identifiers=(number,)) for number in spelt if number not in pair.survivor.identifiers]
    return list(dict.fromkeys([*names, *(Reference(reference=each) for each in references if each)]))


def _issuers_of_reports(connection: sa.Connection, concerned: list[int]) -> set[str]:
    """Who issued the record numbers of those documents and of the latest ones. An ADT feed may be a whole region's."""
    latest = connection.scalars(sa.select(documents.c.id).order_by(documents.c.id.desc()).limit(_LATEST_REPORTS))
    headers = connection.scalars(sa.select(documents.c.header).where(documents.c.id.in_([*concerned, *latest])))
    return {number.authority.casefold() for each in headers if (number := record_number(each.patient.identifiers))}


def _stays_of(connection: sa.Connection, patients: Iterable[Reference]) -> dict[int, PatientVisit]:
    found = (stays.sharing_a_key(connection, PatientVisit(patient=each, encounter=Reference())) for each in patients)
    return {stay: named for each in found for stay, named in each.items()}


def _documents_of(connection: sa.Connection, patients: Iterable[Reference]) -> list[int]:
    return sorted({document for each in patients for document in numbers.documents_naming(connection, each)})
