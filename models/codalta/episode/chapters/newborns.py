"""Rules for a baby's record. The mother's codes and the baby's never share one (guidelines I.C.16)."""

from collections.abc import Iterator, Sequence

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.chapters import WORDS
from codalta.episode.columns import Occasion
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.phrases import Phrases
from codalta.text.quantities import grams_in, weeks_in
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS

_MOTHERS = CodeSet.parse("O Z33 Z34 Z37 Z39 Z3A")
_BABYS = CodeSet.parse("P Z38")
_PAST = CodeSet.parse("Z85-Z87")
_BIRTH = CodeSet.parse("Z38")
_CAESAREAN = Phrases(WORDS["caesarean"])
_VAGINAL = Phrases(WORDS["vaginal"])
_EARLIER = Phrases(WORDS["of an earlier delivery"])
_HERE = Phrases(WORDS["born in this hospital"])
_TWIN = Phrases(WORDS["twin"])
_MOTHER = WORDS["mother"]
_OF_WEIGHT = CodeSet.parse("P05 P07.0 P07.1")
_AT_BIRTH = Phrases(WORDS["at birth"])
_LONGEST_LINE, _MOST_SENTENCES = 600, 20
_OF_WEEKS = CodeSet.parse("P07.2 P07.3")
_PREMATURE = CodeSet.parse("P07")
# The code of a weight under each number of grams.
_BIRTH_WEIGHTS = (
    *((750, "P07.02"), (1000, "P07.03"), (1250, "P07.14"), (1500, "P07.15")),
    *((1750, "P07.16"), (2000, "P07.17"), (2500, "P07.18")),
)


def mother_or_baby(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Chapter 15 is only for the mother's record, and chapter 16 only for the baby's (I.C.15.a.2, I.C.16.a.1)."""
    age = case.patient.age_years
    is_child = case.patient.is_baby or (age is not None and age < 9)
    firm = [finding for finding in findings if finding.source.firm]
    is_mother = (
        not is_child
        and any(finding.code in _BABYS for finding in firm)
        and any(finding.proposes(_MOTHERS) or case.is_in(finding, Group.DELIVERY) for finding in firm)
    )
    for finding in findings:
        of_mother = finding.code in _MOTHERS if finding.is_diagnosis else finding.code.startswith("1")
        if finding.status is Status.EXCLUDED:
            yield finding
        elif is_child and of_mother:
            yield finding.excluded(Reason(Cause.MOTHERS_RECORD))
        elif is_mother and finding.is_diagnosis and finding.code in _BABYS:
            yield finding.excluded(Reason(Cause.BABYS_RECORD))
        else:
            yield finding


def in_newborn(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Chapter 16 has its own codes for conditions of the first 28 days (I.C.16.a). A past disease is the mother's."""
    is_newborn = case.patient.is_newborn or _is_born_here(case)
    for finding in findings:
        applies = is_newborn and finding.is_diagnosis and finding.status is not Status.EXCLUDED
        code = case.conversion(Occasion.NEWBORN, finding) if applies else None
        if applies and (finding.code in _PAST or _is_mothers(finding, case)):
            yield finding.excluded(Reason(Cause.MOTHERS_RECORD))
        else:
            yield finding.recoded(Rule.PERINATAL, code) if code else finding


def _is_mothers(finding: Finding, case: Case) -> bool:
    """A lasting disease in a line that opens with the mother, and has not come to the birth."""
    if finding.is_final_statement or not case.is_in(finding, Group.LASTING) or finding.code.startswith("Q"):
        return False
    reach = max(0, finding.start - _LONGEST_LINE)
    line = case.document.text.rfind("\n", reach, finding.start) + 1
    last = case.document.sentence_index(finding.start)
    if (reach and not line) or last is None:
        return False
    sentences = case.document.sentences[max(0, last - _MOST_SENTENCES) : last + 1]
    words = [word for sentence in sentences for word in sentence.words if line <= word.start < finding.start]
    return any(word.folded in _MOTHER for word in words[:3]) and not case.signal(Signal.BORN_HERE, words)


def birth_episode(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Z38 belongs to the stay in which the baby is born, and says how (I.C.16.a.2)."""
    born_here = _is_born_here(case)
    # A caesarean may be only a box of the form, or the mother's last delivery, so the diagnoses come first.
    is_vaginal = born_here and any(
        case.context((cue,), Kind.DIAGNOSIS).section in DIAGNOSIS_SECTIONS for cue in case.spans_of(_VAGINAL)
    )
    caesareans = (cue for cue in case.spans_of(_CAESAREAN) if not _EARLIER.find(case.around.after(cue.end, 2)))
    caesarean = case.first_not_negated(caesareans) if born_here and not is_vaginal else None
    for finding in findings:
        if not finding.proposes(_BIRTH):
            yield finding
        elif not born_here:
            yield finding.for_review(Reason(Cause.BORN_ELSEWHERE))
        elif caesarean and finding.code in ("Z38.00", "Z38.30"):
            yield from finding.replaced(Rule.BIRTH_EPISODE, finding.code[:-1] + "1", (caesarean,))
        else:
            yield finding
    if born_here and not any(finding.proposes(_BIRTH) for finding in findings):
        born = case.first_not_negated(case.everywhere(Signal.BORN_HERE))
        if born:
            is_twin = case.first_not_negated(case.spans_of(_TWIN)) is not None
            yield case.derived(f"Z38.{3 if is_twin else 0}{1 if caesarean else 0}", born, Rule.BIRTH_EPISODE)


def _is_born_here(case: Case) -> bool:
    """A baby of no stated age counts if the report says so. One who came from elsewhere never does (I.C.16.a.2)."""
    age = case.patient.age_years
    is_new = (case.patient.is_baby and any(case.spans_of(_HERE))) if age is None else age < 1 / 365
    arrivals = case.everywhere(Signal.BORN_ELSEWHERE) if is_new else ()
    return (
        is_new
        and not case.patient.is_mother
        and not any(case.is_affirmed(cue) and _is_of_the_baby(cue, case) for cue in arrivals)
    )


def _is_of_the_baby(cue: Span, case: Case) -> bool:
    """The mother too may have come from home, and the advice tells when to come back."""
    is_hers = any(word.folded in _MOTHER for word in case.around.before(cue.start, 8))
    return not is_hers and case.contexts.of((cue,)).section not in ADVICE_SECTIONS


def prematurity(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A premature baby's codes carry the weeks of gestation and the weight at birth (I.C.16.d, I.C.16.e)."""
    said = next(filter(case.is_affirmed, case.everywhere(Signal.PREMATURE)), None) if case.patient.is_newborn else None
    if said and not any(finding.proposes(_OF_WEEKS) for finding in findings):
        findings = [*findings, case.derived("P07.30", said, Rule.PREMATURITY)]
    text = case.document.text if any(finding.proposes(_PREMATURE) for finding in findings) else ""
    # Other weeks are those of the pregnancy's scans and illnesses.
    told = case.statements_with(Signal.PREMATURE) | case.statements_with(Signal.BORN_HERE) if text else set()
    early = (one for one in weeks_in(text, Span(0, len(text))) if 23 <= one.number <= 36)
    weeks = min(early, key=lambda one: case.around.statement(one.span.start) not in told, default=None)
    grams, weight = _birth_weight(text, case)
    is_weighed = any(finding.proposes(_OF_WEIGHT) for finding in findings)
    # Both the weight and the weeks are coded, if the report gives them (I.C.16.e).
    if not is_weighed and 500 <= grams < 2500:
        yield case.derived(next(code for limit, code in _BIRTH_WEIGHTS if grams < limit), weight, Rule.PREMATURITY)
    for finding in findings:
        if weeks and finding.is_proposed and finding.code in ("P07.30", "P07.20"):
            # P07.22 is 23 weeks and P07.31 is 28, and each further week adds one.
            code = f"P07.3{weeks.number - 27}" if weeks.number >= 28 else f"P07.2{weeks.number - 21}"
            yield finding.recoded(Rule.PREMATURITY, code, (weeks.span,))
        elif finding.is_proposed and finding.code in ("P07.10", "P07.00") and 500 <= grams < 2500:
            code = next(code for limit, code in _BIRTH_WEIGHTS if grams < limit)
            yield finding.recoded(Rule.PREMATURITY, code, (weight,))
        else:
            yield finding


def _birth_weight(text: str, case: Case) -> tuple[int, Span]:
    """The weight that is said to be at birth, else the first."""
    weights = list(grams_in(text))
    at_birth = (one for one in weights if _AT_BIRTH.find(case.around.before(one[1].start, 5)))
    return next(at_birth, weights[0] if weights else (0, Span(0, 0)))
