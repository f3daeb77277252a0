"""Rules that read a code's detail from the words around its mention: side, severity, approach."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.reasons import Rule
from codalta.terminology.attributes import Side
from codalta.terminology.siblings import Qualifier
from codalta.text.surroundings import Words
from codalta.text.word_lists import WordLists
from codalta.text.words import STOP_WORDS

_WORDS = WordLists(__file__)

_MAX_APPOSITIONS = 3
_APPOSITION_FILLER = STOP_WORDS | _WORDS["fill an apposition"]
# Of nouns such as "agudización", "recidiva" and "crisis".
_NOUN_ENDINGS = _WORDS.in_order("endings of nouns")
_SIDE_LETTERS = {"D": Side.RIGHT, "I": Side.LEFT}
_GRADED = _WORDS["take a grade"]


def drop_unstated_side(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A model may link "fractura de cadera" to the right hip's code. No side is ever assumed (I.B.13)."""
    for finding in findings:
        side = case.catalogue.attributes(finding.code, finding.kind).side if finding.is_guess else None
        stated = (
            [*case.sides(finding.kind, case.sentence(finding)), *dict(_side_by_letter(finding, case))] if side else []
        )
        if side is None or any(one.side is side for one in stated):
            yield finding
        elif code := case.catalogue.without_side(finding.code, finding.kind):
            yield finding.recoded(Rule.LATERALITY, code)
        else:
            yield finding if finding.is_diagnosis else finding.recoded(Rule.LATERALITY, finding.code[:3])


def apply_qualifiers(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """The words beside a mention choose its side, severity or approach (guidelines I.B.2 and I.B.13)."""
    ends = _list_ends(findings)
    for finding in findings:
        yield _qualified(finding, case, ends[finding.start])


def qualify_combinations(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Qualifies combination codes again, as they may take detail that neither of their parts could (I.B.2)."""
    ends = _list_ends(findings)
    for finding in findings:
        yield _qualified(finding, case, ends[finding.start]) if finding.support else finding


def _list_ends(findings: Sequence[Finding]) -> dict[int, int]:
    """By start, the furthest end. What follows a list describes all of it: `fractura de tibia y peroné derechos`."""
    return dict(sorted((finding.start, finding.end) for finding in findings))


def _qualified(finding: Finding, case: Case, list_end: int) -> Finding:
    if finding.status is Status.EXCLUDED or not (stated := _stated(finding, case, list_end)):
        return finding
    code = case.siblings.qualified(finding.code, finding.kind, tuple(stated))
    if code == finding.code:
        return finding
    new, old = (case.catalogue.attributes(each, finding.kind).side for each in (code, finding.code))
    rule = Rule.LATERALITY if new is not old else Rule.SPECIFICITY if finding.is_diagnosis else Rule.APPROACH
    return finding.recoded(rule, code, *((span,) for span in stated.values() if span.start >= finding.end))


def _stated(finding: Finding, case: Case, list_end: int) -> dict[Qualifier, Span]:
    """The qualifiers of a mention, in the table's order. Of two sides in one phrase, neither is taken."""
    table = case.tables.qualifiers[finding.kind]
    rest = case.around.clause_after(finding.end, 12)
    appositions = _appositions(finding, case, rest[:8])
    found = table.near.find(_describing(finding, case, list_end, rest) + appositions)
    found += table.distant.find(rest + appositions)
    found += _side_by_letter(finding, case) if not any(qualifier.is_side for qualifier, _ in found) else []
    if not found:
        return {}
    stated = {
        qualifier: span
        for qualifier, span in sorted(found, key=lambda place: place[0].number)
        if span.start < finding.end or not case.is_negated(span)
    }
    sides = [qualifier for qualifier in stated if qualifier.is_side]
    return {qualifier: span for qualifier, span in stated.items() if len(sides) == 1 or qualifier not in sides}


def _side_by_letter(finding: Finding, case: Case) -> list[tuple[Qualifier, Span]]:
    """A capital D or I in the mention's phrase, as in `celulitis pierna D`, but not `grado I` or `vitamina D`."""
    text = case.document.text
    for before, word in pairwise(case.phrase(finding.start, finding.end)):
        side = _SIDE_LETTERS.get(text[word.start : word.end])
        if side and before.folded not in _GRADED and before.folded.isalpha() and text[before.end : word.start] == " ":
            rows = case.tables.qualifiers[finding.kind].near.rows
            return [(qualifier, word.span) for qualifier in rows if qualifier.side is side][:1]
    return []


def both_sides(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A bilateral condition that has no bilateral code gets the right's and the left's (guidelines I.B.13)."""
    rows = case.tables.qualifiers[Kind.DIAGNOSIS].near.rows
    for finding in findings:
        is_open = finding.is_diagnosis and finding.status is not Status.EXCLUDED and finding.source.firm
        sides = case.sides(finding.kind, case.phrase(finding.start, finding.end)) if is_open else {}
        codes = {finding.code}
        if [qualifier.side for qualifier in sides] == [Side.BILATERAL]:
            others = [qualifier for qualifier in _stated(finding, case, finding.end) if not qualifier.is_side]
            each = (next(row for row in rows if row.side is side) for side in (Side.RIGHT, Side.LEFT))
            codes = {case.siblings.qualified(finding.code, finding.kind, (side, *others)) for side in each}
        if len(codes) == 2 and finding.code not in codes:
            yield from (finding.recoded(Rule.LATERALITY, code, tuple(sides.values())) for code in sorted(codes))
        else:
            yield finding


def _describing(finding: Finding, case: Case, list_end: int, rest: Words) -> Words:
    """The mention's own phrase, with what its list and a lead-in such as `recidiva de` add to it."""
    words = case.phrase(finding.start, finding.end)
    if list_end > finding.end and not case.sides(finding.kind, words):
        words += case.phrase(list_end - 1, list_end)[1:]
    lead_in = case.around.clause_before(finding.start, 2)
    if len(lead_in) == 2 and lead_in[1].folded == "de" and lead_in[0].folded.endswith(_NOUN_ENDINGS):
        words = lead_in + words
    # Words that a combination drew on may have their own: "infarto cerebral por embolia de ACM" + "izquierda".
    for spans in finding.support:
        if rest and finding.end <= spans[0].start <= rest[-1].start:
            words += case.phrase(spans[0].start, spans[-1].end)
    return words


def _appositions(finding: Finding, case: Case, own_clause: Words) -> Words:
    """The clauses that follow and hold nothing but qualifiers: `cáncer de pulmón, lóbulo inferior izquierdo`."""
    appositions: Words = ()
    end = own_clause[-1].end if own_clause else finding.end
    for _ in range(_MAX_APPOSITIONS):
        following = case.around.after(end, 1)
        if not following or case.document.text[end : following[0].start].strip() not in (",", "),"):
            break
        words = following + case.around.clause_after(following[0].end, 5)
        unexplained = {word for word in words if word.folded not in _APPOSITION_FILLER}
        for table in case.tables.qualifiers.values():
            unexplained -= table.near.covered(words) | table.distant.covered(words)
        if unexplained:
            break
        appositions += words
        end = words[-1].end
    return appositions
