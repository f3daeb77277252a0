"""Rules for pregnancy and birth. The mother's codes and the baby's never share a record."""

import re
from collections.abc import Iterator, Sequence

from codalta.codes import Kind, Sex, Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.phrases import Phrases
from codalta.episode.rule_rows import Group, Occasion, Qualifier, Signal
from codalta.terminology.notation import CodeSet
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section

_OBSTETRIC = CodeSet.parse("O")
_MOTHERS = CodeSet.parse("O Z33 Z34 Z37 Z39 Z3A")
_BABYS = CodeSet.parse("P Z38")
_NORMAL_DELIVERY = CodeSet.parse("O80 O82")
_OUTCOME = CodeSet.parse("Z37")
_TWINS = CodeSet.parse("O30.0")
_MULTIPLE = CodeSet.parse("O30")
_FETAL_DEATH = CodeSet.parse("O36.4")
_BIRTH = CodeSet.parse("Z38")
_CAESAREAN = Phrases(["cesarea"])
_WEEKS = re.compile(
    r"(?<![\d+.,/])(\d{1,2})(?:\s?[+.,]\s?[0-6]d?)?\s?(?:semanas?|sem|s\.?g|s)\b"
    r"|\b(?:semana|EG:?|edad gestacional:?(?: de)?|gestante de|gestaci[oó]n de) (\d{1,2})\b(?! (?:a[nñ]\u0303?os|a\b))"
    r"|(?<![\d+.,/])([1-4]\d)\+[0-6]\b",
    re.IGNORECASE,
)
_PREMATURE = CodeSet.parse("P07")
_GRAMS = re.compile(r"(?<![\d.,])(\d\.?\d{3}|\d{3}) ?(?:g|gr|gramos)\b", re.IGNORECASE)
_BIRTH_WEIGHTS = (
    *((750, "P07.02"), (1000, "P07.03"), (1250, "P07.14"), (1500, "P07.15")),
    *((1750, "P07.16"), (2000, "P07.17"), (2500, "P07.18")),
)
_ELAPSED = frozenset({"hace", "en", "desde", "durante", "ultimas"})
_STAGE_WORDS = frozenset({"pregnancy", "trimester", "period", "time", "antepartum"})
_STAGES = {
    name: Qualifier(adds=frozenset({name}), may_add=_STAGE_WORDS, may_drop=_STAGE_WORDS)
    for name in ("first", "second", "third", "childbirth", "puerperium")
}


def mother_or_baby(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    age = case.patient.age_years
    is_child = age is not None and age < 9
    is_mother = (
        not is_child
        and any(finding.code in _BABYS for finding in findings)
        and any(finding.proposes(_MOTHERS) or case.is_in(finding, Group.DELIVERY) for finding in findings)
    )
    if not (is_child or is_mother):
        yield from findings
        return
    for finding in findings:
        of_mother = finding.code in _MOTHERS if finding.is_diagnosis else finding.code.startswith("1")
        if finding.status is Status.EXCLUDED:
            yield finding
        elif is_child and of_mother:
            yield finding.excluded("mother-or-baby", "belongs on the mother's record")
        elif is_mother and finding.is_diagnosis and finding.code in _BABYS:
            yield finding.excluded("mother-or-baby", "belongs on the baby's record")
        else:
            yield finding


def in_newborn(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Chapter 16 has its own codes for some conditions of the first 28 days."""
    for finding in findings:
        applies = case.patient.is_newborn and finding.is_diagnosis and finding.status is not Status.EXCLUDED
        code = case.conversion(Occasion.NEWBORN, finding) if applies else None
        yield finding.recoded("perinatal", code) if code else finding


def birth_episode(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Z38 belongs to the stay in which the baby is born, and says how."""
    born_here = case.patient.age_years is not None and case.patient.age_years < 1 / 365
    caesarean = _affirmed(case, _CAESAREAN) if born_here else None
    for finding in findings:
        if not finding.proposes(_BIRTH):
            yield finding
        elif not born_here:
            yield finding.for_review("birth-episode", "the report does not show that the birth was in this stay")
        elif caesarean and finding.code in ("Z38.00", "Z38.30"):
            yield from finding.replaced("birth-episode", finding.code[:-1] + "1", (caesarean,))
        else:
            yield finding
    if born_here and not any(finding.proposes(_BIRTH) for finding in findings):
        born = _affirmed(case, case.tables.signals[Signal.BORN_HERE])
        if born:
            yield case.derived("Z38.01" if caesarean else "Z38.00", born, "birth-episode")


def prematurity(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A premature baby's codes carry the weeks and the weight that the report gives first."""
    text = case.document.text
    is_premature = any(finding.proposes(_PREMATURE) for finding in findings)
    weeks = _WEEKS.search(text) if is_premature else None
    grams = _GRAMS.search(text) if is_premature else None
    count = int(weeks[1] or weeks[2] or weeks[3]) if weeks else 0
    weight = int(grams[1].replace(".", "")) if grams else 0
    for finding in findings:
        if weeks and finding.is_proposed and finding.code in ("P07.30", "P07.20") and 23 <= count <= 36:
            code = f"P07.3{count - 27}" if count >= 28 else f"P07.2{count - 21}"
            yield finding.recoded("prematurity", code, (Span(*weeks.span()),))
        elif grams and finding.is_proposed and finding.code in ("P07.10", "P07.00") and 500 <= weight < 2500:
            code = next(code for limit, code in _BIRTH_WEIGHTS if weight < limit)
            yield finding.recoded("prematurity", code, (Span(*grams.span()),))
        else:
            yield finding


def pregnancy(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Chapter 15 takes priority. Its codes get their trimester, and the weeks and the outcome are added."""
    age = case.patient.age_years
    if case.patient.sex is Sex.MALE or (age is not None and not 9 <= age <= 64):
        return findings
    delivery = next((f for f in findings if f.is_proposed and case.is_in(f, Group.DELIVERY)), None)
    ended = any(finding.is_proposed and case.is_in(finding, Group.PREGNANCY_ENDED) for finding in findings)
    pregnant = _current(case, Signal.PREGNANT)
    puerperal = _current(case, Signal.PUERPERAL) if not (delivery or pregnant) else None
    if not (delivery or pregnant or puerperal) or ended:
        return findings
    weeks = None if puerperal else _weeks(case)
    stages = _stages(weeks[0] if weeks else None, delivered=bool(delivery), puerperal=bool(puerperal))
    findings = [_staged(one, case, stages) for finding in findings for one in _in_chapter_15(finding, case)]
    if weeks:
        code = "Z3A.01" if weeks[0] < 8 else "Z3A.49" if weeks[0] > 42 else f"Z3A.{weeks[0]:02}"
        findings = [finding for finding in findings if not finding.code.startswith("Z3A")]
        findings.append(case.derived(code, weeks[1], "weeks-of-gestation"))
    return list(_delivered(findings, case, delivery)) if delivery else findings


def _in_chapter_15(finding: Finding, case: Case) -> Iterator[Finding]:
    yield finding
    if finding.is_proposed and finding.is_diagnosis and (code := case.conversion(Occasion.PREGNANCY, finding)):
        yield finding.recoded("obstetric-priority", code)


def _stages(weeks: int | None, *, delivered: bool, puerperal: bool) -> list[Qualifier]:
    """The wordings to try in turn."""
    names = ["childbirth"] if delivered else ["puerperium"] if puerperal else []
    if weeks is not None:
        names.append("first" if weeks < 14 else "second" if weeks < 28 else "third")
    return [_STAGES[name] for name in names]


def _staged(finding: Finding, case: Case, stages: Sequence[Qualifier]) -> Finding:
    for stage in stages if finding.proposes(_OBSTETRIC) else ():
        if (code := case.siblings.qualified(finding.code, Kind.DIAGNOSIS, (stage,))) != finding.code:
            return finding.recoded("trimester", code)
    return finding


def _delivered(findings: Sequence[Finding], case: Case, delivery: Finding) -> Iterator[Finding]:
    complication = next((f for f in findings if f.proposes(_OBSTETRIC) and f.code not in _NORMAL_DELIVERY), None)
    assisted = any(f.is_proposed and case.is_in(f, Group.DELIVERY) and f.code != "10E0XZZ" for f in findings)
    outcome = _outcome(findings, case, delivery)
    for finding in findings:
        if finding.proposes(_NORMAL_DELIVERY) and complication:
            yield finding.excluded("normal-delivery", f"the delivery is coded with {complication.code}")
        elif finding.code == "O80" and finding.is_proposed and assisted:
            yield finding.excluded("normal-delivery", "the delivery was assisted")
        elif not finding.proposes(_OUTCOME):
            yield finding
    if not complication and not assisted and outcome.code in ("Z37.0", "Z37.9"):
        for finding in findings:
            if finding.is_proposed and finding.code == "10E0XZZ":
                yield finding.as_diagnosis("normal-delivery", "O80")
    yield outcome


def _outcome(findings: Sequence[Finding], case: Case, delivery: Finding) -> Finding:
    stated = [finding for finding in findings if finding.proposes(_OUTCOME)]
    death = next((f.spans[0] for f in findings if f.proposes(_FETAL_DEATH)), None) or _current(case, Signal.STILLBIRTH)
    baby = death or _affirmed(case, case.tables.signals[Signal.LIVE_BIRTH]) or (stated[0].spans[0] if stated else None)
    twins = any(finding.proposes(_TWINS) or finding.code == "Z37.2" for finding in findings if finding.is_proposed)
    if not baby or (any(finding.proposes(_MULTIPLE) for finding in findings) and (death or not twins)):
        unknown = delivery.as_diagnosis("outcome-of-delivery", "Z37.9")
        return unknown.for_review("outcome-of-delivery", "the outcome of the delivery needs a person to read it")
    return case.derived("Z37.1" if death else "Z37.2" if twins else "Z37.0", baby, "outcome-of-delivery")


def _weeks(case: Case) -> tuple[int, Span] | None:
    """The weeks at admission: those among the diagnoses, else the first that go with a word for pregnancy."""
    found = []
    for sentence in case.document.sentences:
        if sentence.section in (Section.PLAN, Section.TREATMENT):
            continue
        for match in _WEEKS.finditer(case.document.text, *sentence.span):
            weeks, span = int(match[1] or match[2] or match[3]), Span(*match.span())
            nearby = [*case.around.before(span.start, 12), *case.around.inside(*span), *case.around.after(span.end, 5)]
            elapsed = match[1] and any(word.folded in _ELAPSED for word in case.around.before(span.start, 1))
            # Only a pregnancy is counted in weeks and days, or as "semana 35".
            if (
                4 <= weeks <= 45
                and not elapsed
                and ("+" in match[0] or match[2] or case.signal(Signal.PREGNANT, nearby))
            ):
                rank = sentence.section not in DIAGNOSIS_SECTIONS, sentence.section in HISTORY_SECTIONS
                found.append((rank, span, weeks))
    return (min(found)[2], min(found)[1]) if found else None


def _affirmed(case: Case, phrases: Phrases) -> Span | None:
    return next((span for span in case.spans_of(phrases) if not case.is_negated(span)), None)


def _current(case: Case, signal: Signal) -> Span | None:
    return next(filter(case.is_current, case.spans_of(case.tables.signals[signal])), None)
