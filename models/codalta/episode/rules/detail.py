"""Rules that read a code's detail from the words around its mention: side, severity, approach."""

from collections.abc import Iterator, Sequence

from codalta.codes import Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.reasons import Rule
from codalta.terminology.siblings import Qualifier
from codalta.text.surroundings import Words
from codalta.text.word_lists import WordLists
from codalta.text.words import STOP_WORDS

_WORDS = WordLists(__file__)

_MAX_APPOSITIONS = 3
_APPOSITION_FILLER = STOP_WORDS | _WORDS["fill an apposition"]
# Of nouns such as "agudización", "recidiva" and "crisis".
_NOUN_ENDINGS = _WORDS.in_order("endings of nouns")


def apply_qualifiers(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    ends = _list_ends(findings)
    for finding in findings:
        yield _qualified(finding, case, ends[finding.start])


def qualify_combinations(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Qualifies combination codes again, as they may take detail that neither of their parts could."""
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
    if not found:
        return {}
    stated = {
        qualifier: span
        for qualifier, span in sorted(found, key=lambda place: place[0].number)
        if span.start < finding.end or not case.is_negated(span)
    }
    sides = [qualifier for qualifier in stated if qualifier.is_side]
    return {qualifier: span for qualifier, span in stated.items() if len(sides) == 1 or qualifier not in sides}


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
