"""The edits: what a grouper would refuse or question in an episode's codes.

    >>> [failure.why.cause.value for failure in check([Reported("O80")], Patient(sex=Sex.MALE), Catalogue.load())]
    ['not-for-male']

The coder's rules and the review page both ask here.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import permutations, starmap
from math import inf
from pathlib import Path
from typing import NamedTuple

from codalta.codes import Kind, PresentOnAdmission, Sex
from codalta.files.tables import read_table
from codalta.reasons import Cause, Reason
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.code_sets import CodeList, CodeRows, CodeSet
from codalta.terminology.entry import Marker
from codalta.terminology.notation import bare, spell
from codalta.text.patient import Patient

ALTERNATIVES = Path(__file__).with_name("data") / "alternatives.tsv"
_SEXES = {Marker.FEMALE: Sex.FEMALE, Marker.MALE: Sex.MALE}
_AGES = {Marker.PERINATAL: (0, 1), Marker.PAEDIATRIC: (0, 18), Marker.OBSTETRIC: (9, 65), Marker.ADULT: (15, inf)}
# A drug's adverse effect or underdosing. What it caused goes first (guidelines I.C.19.e.5).
_DRUG_EFFECT = re.compile(r"T(?:3[6-9]|4\d|50)(?:..[56]|.[56](?:X|$))")
_TWO = {"stage": Cause.TWO_STAGES, "type": Cause.TWO_TYPES}


class Severity(StrEnum):
    IMPOSSIBLE = "impossible"
    # Usually wrong, but a coder may have a reason: Excludes1 does not hold between unrelated conditions.
    DOUBTFUL = "doubtful"


class Reported(NamedTuple):
    """One of an episode's codes."""

    code: str
    kind: Kind = Kind.DIAGNOSIS
    principal: bool = False
    poa: PresentOnAdmission | None = None


@dataclass(frozen=True, slots=True)
class Failure:
    """A code that fails an edit. `why.cause` names the edit, and `why.code` the other code, if it takes two."""

    code: str
    kind: Kind
    severity: Severity
    why: Reason


def check(codes: Sequence[Reported], patient: Patient, catalogue: Catalogue) -> list[Failure]:
    """Every failure: first those of each code alone, in the order given, then those between diagnoses.

    What is not known, such as the patient's age or a POA marker, fails nothing.
    """
    codes = [one._replace(code=spell(one.code, one.kind)) for one in codes]
    diagnoses = [one for one in codes if one.kind is Kind.DIAGNOSIS]
    names = list(dict.fromkeys(one.code for one in diagnoses))
    return [
        *(failure for one in codes for failure in _alone(one, patient, catalogue)),
        *conflicts(names, catalogue),
        *starmap(_doubtful, _out_of_order(diagnoses, CodeList(names), catalogue)),
    ]


def conflicts(diagnoses: Sequence[str], catalogue: Catalogue) -> list[Failure]:
    """Between different diagnoses, written with their dot: Excludes1, and two stages or types of one disease."""
    return list(starmap(_doubtful, [*_excluded(diagnoses, catalogue), *_rivals(diagnoses, catalogue)]))


def not_for_patient(
    code: str, kind: Kind, patient: Patient, catalogue: Catalogue
) -> tuple[Reason | None, Reason | None]:
    """Its conflict with the patient's sex, and that with their age."""
    markers = catalogue.markers(code, kind)
    # Any code of chapter 16 may last through childhood (guidelines I.C.16.a.4), but is seldom an adult's.
    if kind is Kind.DIAGNOSIS and code.startswith("P"):
        markers |= {Marker.PAEDIATRIC}
    return (_wrong_sex(markers, patient.sex), _wrong_age(markers, patient.age_years)) if markers else (None, None)


def not_final(code: str, kind: Kind, catalogue: Catalogue) -> Reason | None:
    if catalogue.is_final(code, kind):
        return None
    if catalogue.knows(code, kind):
        return Reason(Cause.NOT_FINAL)
    return Reason(Cause.NOT_IN_EDITION, edition=catalogue.edition)


def barred_as_principal(code: str, kind: Kind, catalogue: Catalogue) -> Reason | None:
    markers = catalogue.markers(code, kind)
    if Marker.MANIFESTATION in markers:
        return Reason(Cause.MANIFESTATION_AS_PRINCIPAL)
    if kind is Kind.PROCEDURE or Marker.NOT_PRINCIPAL in markers or _DRUG_EFFECT.match(bare(code)):
        return Reason(Cause.UNACCEPTABLE_PRINCIPAL)
    return None


def is_manifestation(code: str, catalogue: Catalogue) -> bool:
    return Marker.MANIFESTATION in catalogue.markers(code, Kind.DIAGNOSIS)


def is_poa_exempt(code: str, catalogue: Catalogue) -> bool:
    return Marker.POA_EXEMPT in catalogue.markers(code, Kind.DIAGNOSIS)


def may_be_pregnant(patient: Patient) -> bool:
    """Whether chapter 15 can apply, as far as sex and age are known."""
    is_of_age = _wrong_age(frozenset({Marker.OBSTETRIC}), patient.age_years) is None
    return is_of_age and patient.sex is not Sex.MALE and not patient.is_baby


def _alone(one: Reported, patient: Patient, catalogue: Catalogue) -> Iterator[Failure]:
    markers = catalogue.markers(one.code, one.kind)
    wrong_sex, wrong_age = not_for_patient(one.code, one.kind, patient, catalogue)
    for severity, why in (
        (Severity.IMPOSSIBLE, not_final(one.code, one.kind, catalogue)),
        (Severity.IMPOSSIBLE, wrong_sex),
        # Only childbearing has firm limits: a child may have an adult's disease, and a newborn's may last.
        (Severity.IMPOSSIBLE if Marker.OBSTETRIC in markers else Severity.DOUBTFUL, wrong_age),
        (Severity.IMPOSSIBLE, barred_as_principal(one.code, one.kind, catalogue) if one.principal else None),
        (Severity.DOUBTFUL, _wrong_poa(markers, one.poa)),
    ):
        if why:
            yield Failure(one.code, one.kind, severity, why)


def _doubtful(diagnosis: str, why: Reason) -> Failure:
    return Failure(diagnosis, Kind.DIAGNOSIS, Severity.DOUBTFUL, why)


def _wrong_sex(markers: frozenset[Marker], sex: Sex | None) -> Reason | None:
    if sex and any(_SEXES.get(marker, sex) is not sex for marker in markers):
        return Reason(Cause.NOT_FOR_MALE if sex is Sex.MALE else Cause.NOT_FOR_FEMALE)
    return None


def _wrong_age(markers: frozenset[Marker], age: float | None) -> Reason | None:
    limits = [_AGES[marker] for marker in markers if marker in _AGES]
    fits = age is None or all(lowest <= age < highest for lowest, highest in limits)
    return None if fits else Reason(Cause.AGE_CONFLICT)


def _wrong_poa(markers: frozenset[Marker], poa: PresentOnAdmission | None) -> Reason | None:
    if poa is None or (poa == "E") == (Marker.POA_EXEMPT in markers):
        return None
    return Reason(Cause.NOT_POA_EXEMPT if poa == "E" else Cause.POA_EXEMPT)


def _excluded(diagnoses: Sequence[str], catalogue: Catalogue) -> Iterator[tuple[str, Reason]]:
    """The failure is that of the code that carries the note."""
    listed = CodeList(diagnoses)
    for code in diagnoses:
        others = (other for other in listed.within(catalogue.excludes1(code)) if other != code)
        yield from ((code, Reason(Cause.EXCLUDES1, code=other)) for other in others)


def _rivals(diagnoses: Sequence[str], catalogue: Catalogue) -> Iterator[tuple[str, Reason]]:
    """Each fails against the first code of every other stage or type. Trimesters are stages of one pregnancy."""
    diseases: dict[tuple[Cause, str], dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for code in diagnoses:
        for cause, disease, alternative in _alternatives().of(code):
            diseases[cause, disease][alternative].append(code)
        if code[:1] in ("O", "Z") and (trimester := catalogue.attributes(code, Kind.DIAGNOSIS).trimester):
            diseases[Cause.TWO_STAGES, "pregnancy"][trimester].append(code)
    for (cause, _), alternatives in diseases.items():
        for codes, others in permutations(alternatives.values(), 2):
            yield from ((code, Reason(cause, code=others[0])) for code in codes)


def _out_of_order(
    diagnoses: Sequence[Reported], listed: CodeList, catalogue: Catalogue
) -> Iterator[tuple[str, Reason]]:
    """By the "code first" notes: a principal diagnosis ahead of its cause, and a manifestation with no cause at all."""
    for one in diagnoses:
        if is_manifestation(one.code, catalogue):
            # The notes give examples of causes, so any diagnosis that can stand by itself may be the one.
            if all(barred_as_principal(other.code, other.kind, catalogue) for other in diagnoses):
                yield one.code, Reason(Cause.NO_UNDERLYING_CAUSE)
        elif one.principal:
            causes = (cause for cause in listed.within(catalogue.code_first(one.code)) if cause != one.code)
            eligible = (cause for cause in causes if not barred_as_principal(cause, one.kind, catalogue))
            yield from ((one.code, Reason(Cause.CODE_FIRST, code=cause)) for cause in eligible)


@cache
def _alternatives() -> CodeRows[tuple[Cause, str, int]]:
    rows = read_table(ALTERNATIVES, ("differin", "disease", "alternatives"))
    return CodeRows(
        (CodeSet.parse(codes), (_TWO[row["differin"]], row["disease"], number))
        for row in rows
        for number, codes in enumerate(row["alternatives"].split("|"))
    )
