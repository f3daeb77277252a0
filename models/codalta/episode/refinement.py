"""Rules that read a code's detail from the words around its mention: side, severity, approach."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rule_tables import Occasion, Qualifier
from codalta.episode.siblings import claims, qualified
from codalta.text.words import Word

_SIDES = {"right": "derecho", "left": "izquierdo", "bilateral": "bilateral"}


def apply_qualifiers(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    @cache
    def refined(code: str, kind: Kind, qualifiers: tuple[Qualifier, ...]) -> str:
        return qualified(case.catalogue, code, kind, qualifiers)

    for finding in findings:
        stated = _stated(case, finding.kind, case.phrase(finding)) if finding.status is not Status.EXCLUDED else {}
        code = refined(finding.code, finding.kind, tuple(stated)) if stated else finding.code
        if code == finding.code:
            yield finding
            continue
        gained = _claims(case, code, finding.kind) - _claims(case, finding.code, finding.kind)
        rule = "laterality" if gained & _SIDES.keys() else "specificity" if finding.is_diagnosis else "approach"
        beyond = [(span,) for span in stated.values() if span.start >= finding.end]
        yield finding.recoded(rule, code, *beyond)


def side_of_procedures(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A procedure takes the side written beside it, else the one side of the diagnoses. No side is ever assumed."""
    concluded = {
        qualifier: span
        for finding in findings
        if finding.is_proposed and finding.is_diagnosis and finding.is_final_statement and not finding.context.past
        for qualifier, span in _sides(case, case.clause(finding)).items()
    }
    for finding in findings:
        if finding.is_diagnosis or finding.status is Status.EXCLUDED or len(finding.code) > 3:
            yield finding
        elif len(sides := _sides(case, case.phrase(finding)) or _sides(case, case.clause(finding)) or concluded) == 1:
            yield _on_side(finding, case, *next(iter(sides.items())))
        else:
            yield finding


def _on_side(finding: Finding, case: Case, side: Qualifier, span: Span) -> Finding:
    term = " ".join(map(case.quote, finding.spans))
    codes = case.vocabulary.codes_named(f"{term} {_SIDES[min(side.adds)]}", Kind.PROCEDURE)
    longer = [code for code in codes if code.startswith(finding.code) and code != finding.code]
    return finding.recoded("laterality", longer[0], (span,)) if len(longer) == 1 else finding


def site_of_fixation(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """`Osteosíntesis` alone is of the broken bone, when just one is broken."""
    sites: dict[str, dict[str, Finding]] = defaultdict(dict)
    for fracture in findings:
        part = case.conversion(Occasion.FIXATION, fracture) if fracture.is_proposed and fracture.is_diagnosis else None
        side = _claims(case, fracture.code, Kind.DIAGNOSIS) & {"right", "left"} if part else None
        if part and side:
            stated = [one for one in case.tables.qualifiers if one.kind is Kind.PROCEDURE and one.adds == side]
            sites[part[:3]].setdefault(qualified(case.catalogue, part, Kind.PROCEDURE, stated), fracture)
    for finding in findings:
        if finding.is_proposed and not finding.is_diagnosis and len(sites.get(finding.code, ())) == 1:
            ((code, fracture),) = sites[finding.code].items()
            yield finding.recoded("fracture-site", code, fracture.spans)
        else:
            yield finding


def _claims(case: Case, code: str, kind: Kind) -> frozenset[str]:
    return claims(case.catalogue.english_title(code, kind) or "")


def _stated(case: Case, kind: Kind, words: Sequence[Word]) -> dict[Qualifier, Span]:
    """Of two sides in one phrase, neither is taken."""
    qualifiers = (qualifier for qualifier in case.tables.qualifiers if qualifier.kind is kind)
    stated = {qualifier: span for qualifier in qualifiers if (span := qualifier.words.find(words))}
    sides = [qualifier for qualifier in stated if qualifier.adds <= _SIDES.keys()]
    return {qualifier: span for qualifier, span in stated.items() if len(sides) == 1 or qualifier not in sides}


def _sides(case: Case, words: Sequence[Word]) -> dict[Qualifier, Span]:
    sides = (one for one in case.tables.qualifiers if one.kind is Kind.PROCEDURE and one.adds <= _SIDES.keys())
    return {side: span for side in sides if (span := side.words.find(words))}
