"""Rules that complete a procedure code from the rest of the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.chapters import WORDS
from codalta.episode.finding import Finding
from codalta.episode.rules.precedence import winners
from codalta.episode.tables import Occasion
from codalta.mentions.vocabulary import STAGE as VOCABULARY
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.attributes import Side
from codalta.terminology.siblings import Qualifier
from codalta.text.phrases import Phrases
from codalta.text.quantities import durations_in
from codalta.text.surroundings import Words, offsets_in

_ANGIOPLASTY = "027"
_ARTERIES = [Phrases(WORDS.in_order(name)) for name in ("anterior descending", "right coronary", "circumflex")]
# By the code's device character: 4 for one drug-eluting stent, 5 for two, 6 for three.
_DRUG_ELUTING = {str(count + 3): Phrases(WORDS.in_order(f"stents: {count}")) for count in (1, 2, 3)}


def drop_named_in_diagnosis(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """`Infección de prótesis total de rodilla` tells of no new prosthesis."""
    diagnoses = (finding for finding in findings if finding.is_diagnosis and VOCABULARY in finding.stages)
    inside = offsets_in(Span(start + 1, end) for finding in diagnoses for start, end in finding.spans)
    for finding in findings:
        if not finding.is_diagnosis and finding.start in inside and finding.code[0] != "1":
            yield finding.for_review(Reason(Cause.NAMED_IN_DIAGNOSIS))
        else:
            yield finding


def take_side(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A procedure takes the side written beside it, else the one side of the diagnoses. No side is ever assumed."""
    concluded = {
        qualifier: span
        for finding in findings
        if finding.is_proposed and finding.is_diagnosis and finding.is_final_statement and not finding.context.past
        for qualifier, span in case.sides(Kind.PROCEDURE, case.clause(finding)).items()
    }
    for finding in findings:
        if finding.is_diagnosis or finding.status is Status.EXCLUDED or len(finding.code) > 3:
            yield finding
            continue
        in_phrase = case.sides(Kind.PROCEDURE, case.phrase(finding.start, finding.end))
        sides = in_phrase or case.sides(Kind.PROCEDURE, case.clause(finding)) or concluded
        yield _on_side(finding, case, *next(iter(sides.items()))) if len(sides) == 1 else finding


def _on_side(finding: Finding, case: Case, stated: Qualifier, span: Span) -> Finding:
    term = " ".join(map(case.quote, finding.spans))
    codes = case.vocabulary.codes_named(f"{term} {stated.side.spanish}", Kind.PROCEDURE) if stated.side else ()
    longer = [code for code in codes if code.startswith(finding.code) and code != finding.code]
    return finding.recoded(Rule.LATERALITY, longer[0], (span,)) if len(longer) == 1 else finding


def site_of_fixation(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An `osteosíntesis` that names no bone takes the site of the fracture, if there is just one."""
    sites: dict[str, dict[str, Finding]] = defaultdict(dict)
    for fracture in findings:
        part = case.conversion(Occasion.FIXATION, fracture) if fracture.is_proposed and fracture.is_diagnosis else None
        side = case.catalogue.attributes(fracture.code, fracture.kind).side if part else None
        if part and side in (Side.RIGHT, Side.LEFT):
            stated = tuple(one for one in case.tables.qualifiers[Kind.PROCEDURE].near.rows if one.side is side)
            sites[part[:3]].setdefault(case.siblings.qualified(part, Kind.PROCEDURE, stated), fracture)
    for finding in findings:
        if finding.is_proposed and not finding.is_diagnosis and len(sites.get(finding.code, ())) == 1:
            ((code, fracture),) = sites[finding.code].items()
            yield finding.recoded(Rule.FRACTURE_SITE, code, fracture.spans)
        else:
            yield finding


def hours_of_ventilation(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """The fifth character says under 24 hours, 24 to 96, or more. A count of days on a boundary decides nothing."""
    for finding in findings:
        is_ventilation = finding.is_proposed and finding.code in ("5A19", "5A09")
        words = case.around.clause_after(finding.end, 6) if is_ventilation else ()
        for hours, span, is_exact in durations_in(words):
            if is_exact or hours not in (24, 96):
                duration = "3" if hours < 24 else "4" if hours <= 96 else "5"
                finding = finding.recoded(Rule.DURATION, finding.code + duration, (span,))
                break
        yield finding


def coronary_arteries(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An angioplasty's code counts the arteries treated and the drug-eluting stents."""
    angioplasties = any(finding.code == _ANGIOPLASTY for finding in findings)
    firsts = (next(filter(case.is_current, case.spans_of(artery)), None) for artery in _ARTERIES)
    anywhere = list(filter(None, firsts)) if angioplasties else []
    for finding in findings:
        is_angioplasty = finding.is_proposed and finding.code == _ANGIOPLASTY
        yield _with_arteries(finding, case, anywhere) if is_angioplasty else finding


def _with_arteries(finding: Finding, case: Case, anywhere: list[Span]) -> Finding:
    """Completes the code with the arteries of its clause, else the only one that its sentence or the report names."""
    sentence = case.sentence(finding)
    named = _arteries(sentence) or anywhere
    treated = _arteries(case.around.clause_after(finding.end)) or (named if len(named) == 1 else [])
    if not treated:
        return finding
    stents = [device for device, phrases in _DRUG_ELUTING.items() if phrases.find(sentence)]
    has_stent_for_each = len(stents) == 1 and int(stents[0]) - 3 >= len(treated)
    code = f"{_ANGIOPLASTY}{len(treated) - 1}3" + (f"{stents[0]}Z" if has_stent_for_each else "")
    return finding.recoded(Rule.CORONARY_ARTERIES, code, *((span,) for span in treated))


def _arteries(words: Words) -> list[Span]:
    return [span for artery in _ARTERIES if (span := artery.find(words))]


def add_implied(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Adds the further codes of an operation, and operations whose site only the diagnosis gives."""
    yield from findings
    table = case.tables.implied_procedures
    bases = {row: finding for finding in reversed(findings) if finding.is_proposed for row in table.of(finding.code)}
    for row, basis in sorted(bases.items(), key=lambda item: item[0].number):
        if span := next(filter(case.is_current, case.spans_of(row.words)), None):
            yield replace(
                case.derived(row.gives, span, Rule.IMPLIED_PROCEDURE), kind=Kind.PROCEDURE, support=(basis.spans,)
            )


def prefer_complete(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Excludes a prefix when a longer code is proposed, and an inspection when the treatment that it led to is."""
    proposed = sorted({finding.code for finding in findings if finding.is_proposed and not finding.is_diagnosis})
    longer = {code[:length]: code for code in sorted(proposed, key=len) for length in range(3, len(code))}
    led_to = winners(proposed, proposed, case.tables.inspections)
    for finding in findings:
        if finding.is_diagnosis or finding.status is Status.EXCLUDED:
            yield finding
        elif full := longer.get(finding.code):
            yield finding.excluded(Reason(Cause.REPLACED, code=full))
        elif treatment := led_to.get(finding.code):
            yield finding.excluded(Reason(Cause.INTEGRAL_INSPECTION, code=treatment))
        else:
            yield finding
