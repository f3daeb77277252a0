"""Checks against the catalogue, like those that a grouper makes: validity, sex, age and Excludes1."""

from collections.abc import Iterator, Sequence
from math import inf

from codalta.codes import Kind, Sex, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding, proposed_diagnoses
from codalta.episode.tables import Group
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeList
from codalta.terminology.entry import Marker
from codalta.text.patient import Patient

_SEXES = {Marker.FEMALE: Sex.FEMALE, Marker.MALE: Sex.MALE}
_AGES = {Marker.PERINATAL: (0, 1), Marker.PAEDIATRIC: (0, 18), Marker.OBSTETRIC: (9, 65), Marker.ADULT: (15, inf)}


def require_final_codes(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An incomplete procedure stays proposed, and is marked as incomplete."""
    for finding in findings:
        is_excluded = finding.status is Status.EXCLUDED
        code = finding.code if is_excluded else case.catalogue.carry_forward(finding.code, finding.kind)
        if code is None:
            yield finding.for_review(Reason(Cause.NOT_IN_EDITION, edition=case.catalogue.edition))
        elif finding.is_diagnosis and not case.catalogue.is_final(code, finding.kind):
            yield finding.for_review(Reason(Cause.NOT_FINAL))
        else:
            yield finding if code == finding.code else finding.recoded(Rule.FINAL_CODE, code)


def check_sex_and_age(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    for finding in findings:
        markers = case.catalogue.markers(finding.code, finding.kind) if finding.is_proposed else None
        yield _checked(finding, markers, case.patient) if markers else finding


def _checked(finding: Finding, markers: frozenset[Marker], patient: Patient) -> Finding:
    sex, age = patient.sex, patient.age_years
    if sex and any(_SEXES.get(marker, sex) is not sex for marker in markers):
        return finding.for_review(Reason(Cause.NOT_FOR_MALE if sex is Sex.MALE else Cause.NOT_FOR_FEMALE))
    limits = [_AGES[marker] for marker in markers if marker in _AGES]
    if age is not None and any(not lowest <= age < highest for lowest, highest in limits):
        return finding.for_review(Reason(Cause.AGE_CONFLICT))
    return finding


def check_excludes1(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Of two codes that may not go together, the better documented stays. Equals both go to review."""
    proposed = proposed_diagnoses(findings)
    listed = CodeList(proposed)
    conflicts: dict[str, str] = {}
    for code, finding in proposed.items():
        for other in listed.within(case.catalogue.excludes1(code)):
            if other != code:
                conflicts.update(_losers(finding, proposed[other], case))
    for finding in findings:
        if finding.kind is Kind.DIAGNOSIS and (other_code := conflicts.get(finding.code)):
            yield finding.for_review(Reason(Cause.EXCLUDES1, code=other_code))
        else:
            yield finding


def _losers(noted: Finding, cited: Finding, case: Case) -> list[tuple[str, str]]:
    """`noted` carries the Excludes1 note that names `cited`."""
    if case.is_in(noted, Group.STATE) or case.is_in(cited, Group.STATE):
        return []
    if noted.code in case.catalogue.excludes1(cited.code) and noted.is_final_statement == cited.is_final_statement:
        return [(noted.code, cited.code), (cited.code, noted.code)]
    if noted.is_final_statement and not cited.is_final_statement:
        return [(cited.code, noted.code)]
    return [(noted.code, cited.code)]
