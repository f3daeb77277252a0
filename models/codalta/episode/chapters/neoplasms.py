"""Cancer: where it has spread, what it causes, and a stay for its treatment (guidelines I.C.2)."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.chapters import WORDS
from codalta.episode.columns import Occasion
from codalta.episode.finding import Finding
from codalta.episode.rules import only_with
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.phrases import Phrases
from codalta.text.sections import ADVICE_SECTIONS, HISTORY_SECTIONS
from codalta.text.surroundings import Words, offsets_in

_MALIGNANT = CodeSet.parse("C00-C96")
_SOLID = CodeSet.parse("C00-C76 C7A C80")
_SECONDARY = CodeSet.parse("C77-C79")
_LYMPHOID = CodeSet.parse("C81-C96")
_PAST_CANCER = CodeSet.parse("Z85 !Z85.6 !Z85.7")
_PATHOLOGICAL_FRACTURE = CodeSet.parse("M84.4")
_THERAPIES = ((Signal.IMMUNOTHERAPY, "Z51.12"), (Signal.RADIOTHERAPY, "Z51.0"), (Signal.CHEMOTHERAPY, "Z51.11"))
_BETWEEN_SITES = WORDS["join secondary sites"]
_BEFORE_THERAPY = WORDS["lead up to a therapy"]
_ANOTHER_ADMISSION = Phrases(WORDS["another admission"])
_REACH = 12
# The root operations that treat a tumour: destruction, excision and resection, and in a bone its repair too.
_AGAINST_TUMOUR, _OF_A_BONE, _BONES = "5BT", "HRSU", ("0N", "0P", "0Q")
_SYSTEMIC = re.compile(r"3E0[34].05")


@only_with("C")
def in_situ(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A carcinoma in situ is in D00 to D09, so its words give no malignant code (I.C.2, the table's columns)."""
    for finding in findings:
        is_cancer = finding.is_diagnosis and finding.code in _SOLID and finding.status is not Status.EXCLUDED
        cue = case.signal(Signal.IN_SITU, case.phrase(finding.start, finding.end)) if is_cancer else None
        if cue and not case.affirmed_signal(Signal.INVASIVE, case.sentence(finding)):
            yield finding.excluded(Reason(Cause.IN_SITU, case.quote(cue)))
        else:
            yield finding


@only_with("C")
def require_malignancy(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A "neoplasia" is not malignant by a carcinoma that is denied or someone else's (I.C.2)."""
    growths = {one for one in findings if one.is_diagnosis and one.code in _SOLID and _is_bare_growth(one, case)}
    cues = list(case.everywhere(Signal.MALIGNANCY)) if growths else []
    contexts = (case.contexts.of((cue,)) for cue in cues)
    why = (
        case.reason(Cause.NOT_MALIGNANT, cues[0])
        if cues and all(one.negated or one.family for one in contexts)
        else None
    )
    for finding in findings:
        yield finding.for_review(why) if why and finding in growths else finding


def _is_bare_growth(finding: Finding, case: Case) -> bool:
    words = case.around.inside(finding.start, finding.end)
    return bool(case.signal(Signal.GROWTH, words)) and not case.signal(Signal.MALIGNANCY, words)


@only_with("C")
def excised_primary(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A primary that the history gives as over is not made current by its metastases (I.C.2.d)."""
    over = {
        one.code[:3]
        for one in findings
        if one.code in _SOLID and one.section in HISTORY_SECTIONS and one.assessment.past > one.assessment.present
    }
    for finding in findings:
        is_origin = finding.code[:3] in over and finding.is_diagnosis and _is_only_origin(finding, case)
        said = finding.assessment
        yield (
            replace(finding, assessment=said._replace(past=said.past + said.present, present=0.0))
            if is_origin
            else finding
        )


def _is_only_origin(cancer: Finding, case: Case) -> bool:
    """As in "metástasis pulmonares de carcinoma rectal resecado"."""
    before, after = case.around.clause_before(cancer.start, 6), case.around.clause_after(cancer.end, 4)
    return bool(case.signal(Signal.SPREADS, before) and case.affirmed_signal(Signal.OPERATED, after))


@only_with("C")
def under_treatment(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An excised cancer is no history while treatment is still directed at it, or once it is back (I.C.2.m)."""
    # A treatment is of the disease named last.
    diseases = sorted(
        one.start for one in findings if one.is_diagnosis and one.source.term_score and one.code[0] != "Z"
    )
    for finding in findings:
        said = finding.assessment
        is_cancer = finding.is_diagnosis and finding.code in _MALIGNANT and said.past > said.present
        cue = case.signal(Signal.ON_THERAPY, case.around.after(finding.end, _REACH)) if is_cancer else None
        if is_cancer and finding.is_final_statement and (relapse := _relapse(finding, case)):
            yield finding.still_present().recoded(Rule.ACTIVE_CANCER, finding.code, (relapse,))
        elif cue and case.holds(cue) and bisect_left(diseases, finding.end) == bisect_left(diseases, cue.start):
            yield finding.still_present().recoded(Rule.ACTIVE_CANCER, finding.code, (cue,))
        else:
            yield finding


def _relapse(cancer: Finding, case: Case) -> Span | None:
    """A "recidiva local" is of the primary. A "recidiva hepática" is a secondary site."""
    words = case.around.clause_before(cancer.start, 3) + case.around.inside(cancer.start, cancer.end)
    return case.affirmed_signal(Signal.RECURS, words)


@only_with("C")
def secondary_sites(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Each site of a list has its code: "estadio IV con afectación ósea, hepática y cerebral" (I.C.2.b)."""
    primaries = [one for one in findings if one.is_diagnosis and one.code in _SOLID and one.stands]
    of_primaries = offsets_in(span for one in primaries for span in one.spans)
    listed = list(_all_listed(primaries, case))
    named = {one.code for one in (*findings, *listed) if one.code in _SECONDARY and not one.is_guess}
    for finding in findings:
        # A model's mention that opens with the primary's words would take its place at the head of the diagnoses.
        if not (finding.is_guess and finding.code in named and finding.start in of_primaries):
            origin = _origin_taken_for_site(finding, case) or _site_of_primary(finding, of_primaries, case)
            yield finding.excluded(Reason(Cause.PRIMARY_SITE, case.quote(origin))) if origin else finding
    yield from listed


def _all_listed(primaries: Sequence[Finding], case: Case) -> Iterator[Finding]:
    by_statement = {case.around.statement(one.start): one for one in reversed(primaries)}
    for signal in (Signal.SPREADS, Signal.INVOLVES) if primaries else ():
        for cue in case.everywhere(signal):
            primary = by_statement.get(case.around.statement(cue.start))
            if primary and (signal is Signal.SPREADS or case.affirmed_signal(Signal.ADVANCED, case.sentence(primary))):
                yield from _listed(cue, primary, case)


def _listed(cue: Span, primary: Finding, case: Case) -> Iterator[Finding]:
    rows = case.tables.conversions[Occasion.SPREAD].of(primary.code)
    for word in case.around.after(cue.end, _REACH):
        if word.folded in _BETWEEN_SITES:
            continue
        row = next((row for row in reversed(rows) if row.words.find((word,))), None)
        span = Span(cue.start, word.end)
        # "Afectación renal por uropatía" has a cause of its own.
        if row is None or case.signal(Signal.CAUSED_BY, case.around.clause_after(word.end, 1)):
            return
        if not (_is_certain(cue, case) and _is_certain(Span(word.start, word.end), case)):
            return
        yield replace(case.derived(row.gives, span, Rule.SECONDARY_SITE), assessment=primary.assessment)


def _is_certain(span: Span, case: Case) -> bool:
    return case.holds(span) and not case.contexts.of((span,)).doubtful


def _origin_taken_for_site(finding: Finding, case: Case) -> Span | None:
    """In "metástasis de carcinoma renal" the kidney is where it came from."""
    if not (finding.is_diagnosis and finding.code in _SECONDARY) or finding.status is Status.EXCLUDED:
        return None
    opening = case.around.inside(finding.start, finding.end)[:1]
    if not case.signal(Signal.SPREADS, opening):
        return None
    following = case.around.clause_after(opening[0].end, 6)
    origin = case.signal(Signal.ORIGIN, following[:2])
    site = next(_sites_named(finding, following, case), None) if origin else None
    # "Metástasis de melanoma en pulmón" does name its site.
    if origin and site and not any(word.folded == "en" for word in case.around.inside(origin.end, site.start)):
        return Span(origin.start, site.end)
    return None


def _site_of_primary(finding: Finding, of_primaries: Collection[int], case: Case) -> Span | None:
    """A model may read "cáncer de pulmón con metástasis" as a metastasis in the lung."""
    if (
        not (finding.is_guess and finding.is_diagnosis and finding.code in _SECONDARY)
        or finding.status is Status.EXCLUDED
    ):
        return None
    site = max(_sites_named(finding, case.around.inside(finding.start, finding.end), case), default=None)
    if site is None or not any(word.folded == "con" for word in case.around.inside(site.end, finding.end)):
        return None
    return site if site.start in of_primaries else None


def _sites_named(secondary: Finding, words: Words, case: Case) -> Iterator[Span]:
    for row in case.tables.conversions[Occasion.SPREAD].of("C80.1"):
        if row.gives[:5] == secondary.code[:5]:
            yield from row.words.find_all(words)


@only_with("C8", "C9")
def spread_of_lymphoma(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A lymphoma that reaches an organ has no secondary code (I.C.2.t)."""
    lymphoid = next((one for one in findings if one.proposes(_LYMPHOID)), None)
    is_alone = lymphoid and not any(one.proposes(_SOLID) or one.proposes(_PAST_CANCER) for one in findings)
    for finding in findings:
        if lymphoid and is_alone and finding.proposes(_SECONDARY):
            yield finding.excluded(Reason(Cause.REPLACED, code=lymphoid.code), Rule.SECONDARY_SITE)
        else:
            yield finding


@only_with("M84.4")
def neoplastic_fracture(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A pathological fracture that is named with a cancer is M84.5, of the same bone (I.C.2.l.6)."""
    cancers = {case.around.statement(one.start): one for one in findings if one.code in _MALIGNANT and one.stands}
    for finding in findings:
        is_fracture = finding.proposes(_PATHOLOGICAL_FRACTURE)
        cancer = cancers.get(case.around.statement(finding.start)) if is_fracture else None
        if cancer and case.catalogue.is_final(code := f"M84.5{finding.code[5:]}", Kind.DIAGNOSIS):
            yield from finding.replaced(Rule.SPECIFICITY, code, cancer.spans)
        else:
            yield finding


@only_with("C")
def admitted_for_therapy(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A stay that is chiefly for chemotherapy, immunotherapy or radiotherapy says so (I.C.2.e.2)."""
    yield from findings
    for cue in case.everywhere(Signal.FOR_THERAPY) if any(one.proposes(_MALIGNANT) for one in findings) else ():
        context = case.contexts.of((cue,))
        if context.section in HISTORY_SECTIONS | ADVICE_SECTIONS or not is_this_admission(cue, case):
            continue
        words = case.around.clause_after(cue.end, _REACH)
        for signal, code in _THERAPIES:
            therapy = case.signal(signal, words)
            between = case.around.inside(cue.end, therapy.start) if therapy else ()
            if therapy and all(word.folded in _BEFORE_THERAPY or word.folded[0].isdigit() for word in between):
                yield case.derived(code, Span(cue.start, therapy.end), Rule.CANCER_THERAPY)
                break


def is_this_admission(cue: Span, case: Case) -> bool:
    """Not "ingresará para", "ingresó en marzo para" or "próximo ingreso para"."""
    verb = case.around.inside(*cue)[0].folded
    is_another = _ANOTHER_ADMISSION.find(case.around.sentence(*cue))
    return not (verb.startswith("ingresar") or is_another or case.is_negated(cue))


def treated_site(diagnosis: str, diagnoses: Collection[str], procedures: Collection[str], case: Case) -> str:
    """The code that leads in place of a primary cancer: its metastasis, if only that is treated (I.C.2.b)."""
    secondaries = [code for code in diagnoses if code in _SECONDARY] if diagnosis in _SOLID else []
    if not secondaries or any(map(_SYSTEMIC.match, procedures)):
        return diagnosis
    parts = [code[:2] + code[3] for code in procedures if _treats_tumour(code)]
    irradiated = [
        case.around.clause_after(cue.end, _REACH)
        for cue in case.everywhere(Signal.RADIOTHERAPY)
        if case.is_current(cue) and case.contexts.of((cue,)).section not in HISTORY_SECTIONS | ADVICE_SECTIONS
    ]

    def is_treated(code: str) -> bool:
        sites = case.tables.cancer_sites.of(code)
        return any(part in site.body_parts for site in sites for part in parts) or any(
            site.words.find(words) for site in sites for words in irradiated
        )

    return diagnosis if is_treated(diagnosis) else next(filter(is_treated, secondaries), diagnosis)


def _treats_tumour(procedure: str) -> bool:
    """A biopsy does not."""
    operations = _AGAINST_TUMOUR + _OF_A_BONE * procedure.startswith(_BONES)
    return len(procedure) > 3 and procedure[0] == "0" and procedure[2] in operations and procedure[6:] != "X"
