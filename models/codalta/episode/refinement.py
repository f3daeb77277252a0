"""Rules that read a code's detail from the words around its mention: side, severity, approach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rule_tables import Qualifier
from codalta.episode.siblings import claims_of, qualified

SIDES = {"right": "derecho", "left": "izquierdo", "bilateral": "bilateral"}


def apply_qualifiers(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    @cache
    def refined(code: str, kind: Kind, qualifiers: tuple[Qualifier, ...]) -> str:
        return qualified(case.catalogue, code, kind, qualifiers)

    for finding in findings:
        stated = _stated(case, finding) if finding.status is not Status.EXCLUDED else {}
        code = refined(finding.code, finding.kind, tuple(stated)) if stated else finding.code
        if code == finding.code:
            yield finding
            continue
        gained = claims_of(case.catalogue, code, finding.kind) - claims_of(case.catalogue, finding.code, finding.kind)
        rule = "laterality" if gained & SIDES.keys() else "specificity" if finding.is_diagnosis else "approach"
        beyond = [(span,) for span in stated.values() if span.start >= finding.end]
        yield finding.recoded(rule, code, *beyond)


def _stated(case: Case, finding: Finding) -> dict[Qualifier, Span]:
    """Of two sides in one phrase, neither is taken."""
    phrase, rest = list(case.phrase(finding)), case.around.clause_after(finding.end, 12)
    # Words that a combination drew on may have their own: "infarto cerebral por embolia de ACM" + "izquierda".
    for spans in finding.support:
        if rest and finding.end <= spans[0].start <= rest[-1].start:
            phrase += case.phrase(replace(finding, spans=spans))
    # A side may trail after a comma: "desprendimiento de retina con rotura única, OD".
    last = case.around.after(finding.end, 10)[-3:]
    trailing = [word for word in last if len(case.around.clause(*word.span)) <= 2]
    stated = {}
    for qualifier in (qualifier for qualifier in case.tables.qualifiers if qualifier.kind is finding.kind):
        span = qualifier.words.find(rest if qualifier.distant else phrase)
        if span is None and trailing and qualifier.adds <= SIDES.keys():
            span = qualifier.words.find(trailing)
        if span and (span.start < finding.end or not case.contexts.of((span,)).negated):
            stated[qualifier] = span
    sides = [qualifier for qualifier in stated if qualifier.adds <= SIDES.keys()]
    return {qualifier: span for qualifier, span in stated.items() if len(sides) == 1 or qualifier not in sides}
