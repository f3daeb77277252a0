"""Rules that read a code's detail from the words around its mention: side, severity, approach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rule_tables import Qualifier, Signal
from codalta.episode.siblings import claims_of, qualified
from codalta.text.words import STOP_WORDS, Word

_MAX_APPOSITIONS = 3
SIDES = {"right": "derecho", "left": "izquierdo", "bilateral": "bilateral"}


def apply_qualifiers(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    @cache
    def refined(code: str, kind: Kind, qualifiers: tuple[Qualifier, ...]) -> str:
        return qualified(case.catalogue, code, kind, qualifiers)

    # What follows a list describes all of it: "fractura de tibia y peroné derechos".
    ends = {finding.start: finding.end for finding in sorted(findings, key=lambda finding: finding.end)}
    for finding in findings:
        stated = _stated(case, finding, ends[finding.start]) if finding.status is not Status.EXCLUDED else {}
        code = refined(finding.code, finding.kind, tuple(stated)) if stated else finding.code
        if code == finding.code:
            yield finding
            continue
        gained = claims_of(case.catalogue, code, finding.kind) - claims_of(case.catalogue, finding.code, finding.kind)
        rule = "laterality" if gained & SIDES.keys() else "specificity" if finding.is_diagnosis else "approach"
        beyond = [(span,) for span in stated.values() if span.start >= finding.end]
        yield finding.recoded(rule, code, *beyond)


def _stated(case: Case, finding: Finding, list_end: int) -> dict[Qualifier, Span]:
    """Of two sides in one phrase, neither is taken."""
    phrase, rest = list(case.phrase(finding)), case.around.clause_after(finding.end, 12)
    if list_end > finding.end and not _names_side(case, phrase):
        phrase += case.phrase(replace(finding, spans=(Span(list_end - 1, list_end),)))[1:]
    lead_in = case.around.clause_before(finding.start, 2)
    if [word.folded for word in lead_in[1:]] == ["de"] and lead_in[0].folded.endswith(("cion", "iva", "sis")):
        phrase = [*lead_in, *phrase]
    # Words that a combination drew on may have their own: "infarto cerebral por embolia de ACM" + "izquierda".
    for spans in finding.support:
        if rest and finding.end <= spans[0].start <= rest[-1].start:
            phrase += case.phrase(replace(finding, spans=spans))
    appositions = list(_appositions(case, finding))
    phrase, rest = [*phrase, *appositions], [*rest, *appositions]
    stated = {}
    for qualifier in (qualifier for qualifier in case.tables.qualifiers if qualifier.kind is finding.kind):
        span = qualifier.words.find(rest if qualifier.distant else phrase)
        if span and (span.start < finding.end or not case.contexts.of((span,)).negated):
            stated[qualifier] = span
    sides = [qualifier for qualifier in stated if qualifier.adds <= SIDES.keys()]
    return {qualifier: span for qualifier, span in stated.items() if len(sides) == 1 or qualifier not in sides}


def _appositions(case: Case, finding: Finding) -> Iterator[Word]:
    """The clauses that follow and hold nothing but qualifiers: "cáncer de pulmón, lóbulo inferior izquierdo"."""
    own = case.around.clause_after(finding.end, 8)
    end = own[-1].end if own else finding.end
    for _ in range(_MAX_APPOSITIONS):
        following = case.around.after(end, 1)
        if not following or case.document.text[end : following[0].start].strip() not in (",", "),"):
            return
        words = [*following, *case.around.clause_after(following[0].end, 5)]
        spans = [span for one in case.tables.qualifiers for span in one.words.find_all(words)]
        unexplained = (word for word in words if not any(start <= word.start < stop for start, stop in spans))
        if any(word.folded not in STOP_WORDS | {"ojo", "lado"} for word in unexplained):
            return
        yield from words
        end = words[-1].end


def _names_side(case: Case, words: Sequence[Word]) -> bool:
    return any(qualifier.adds <= SIDES.keys() and qualifier.words.find(words) for qualifier in case.tables.qualifiers)


def loss_of_consciousness(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A brain injury's sixth character is 0 without it, 9 with it, and A while the report does not say."""
    said = case.spans_of(case.tables.signals[Signal.UNCONSCIOUS]) if any(map(_is_undetermined, findings)) else ()
    answers = {bool(case.contexts.of((span,)).negated): span for span in said}
    for finding in findings:
        if _is_undetermined(finding) and len(answers) == 1:
            ((negated, span),) = answers.items()
            yield finding.recoded("specificity", finding.code[:6] + ("0" if negated else "9") + "A", (span,))
        else:
            yield finding


def _is_undetermined(finding: Finding) -> bool:
    return finding.is_proposed and finding.code.startswith("S06") and finding.code.endswith("AA")
