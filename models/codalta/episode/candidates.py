"""Turns the mention layer's output into findings, and decides how far each source is trusted."""

from collections.abc import Iterator, Sequence

from codalta.episode.case import Case
from codalta.episode.finding import RULE_CONFIDENCE, Finding
from codalta.episode.tables import Group
from codalta.mentions.mention import Mention, RankedCode
from codalta.mentions.vocabulary import STAGE as VOCABULARY
from codalta.reasons import Cause, Reason
from codalta.terminology.cognates import spells_out
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section
from codalta.text.surroundings import offsets_in

# A pack trained on a hospital's own discharges is calibrated against final codes, so its word counts for more.
_HISTORY_STAGE = "history"
_HISTORY_ALONE = 0.9
_LISTS = DIAGNOSIS_SECTIONS | {Section.PERSONAL_HISTORY}


def gather(case: Case, ranked: Sequence[RankedCode], terms: Sequence[Mention]) -> list[Finding]:
    """In text order."""
    accepted = sorted((found for found in ranked if found.accepted), key=lambda found: found.confidence)
    # Where two codes of older editions have become one, the likelier speaks for it.
    modelled = {
        (code, found.kind): found
        for found in accepted
        if (code := case.catalogue.carry_forward(found.code, found.kind))
    }
    named = [_from_term(case, term, modelled.get((term.code, term.kind))) for term in terms]
    covered = offsets_in(span for term in terms for span in term.spans)
    guessed = [one for (code, _), found in modelled.items() for one in _from_model(case, code, found, covered)]
    return sorted([*named, *guessed], key=lambda finding: finding.start)


def _from_term(case: Case, term: Mention, agreeing: RankedCode | None) -> Finding:
    finding = Finding(
        code=case.catalogue.carry_forward(term.code, term.kind) or term.code,
        kind=term.kind,
        spans=term.spans,
        context=case.context(term.spans, term.kind),
        confidence=max(RULE_CONFIDENCE * term.score, agreeing.confidence if agreeing else 0),
        stages=(term.stage, *(agreeing.stages if agreeing else ())),
    )
    return finding if term.score == 1 else finding.for_review(Reason(Cause.AMBIGUOUS_TERM))


def _from_model(case: Case, code: str, found: RankedCode, covered: set[int]) -> Iterator[Finding]:
    """Where the vocabulary has read the same words, its reading stands."""
    is_trained_here = _HISTORY_STAGE in found.stages
    for mention in found.mentions:
        if not mention.spans or (mention.stage == VOCABULARY and not is_trained_here):
            continue
        words = [word for span in mention.spans for word in case.around.inside(*span) if len(word.folded) > 3]
        known = [word.start in covered for word in words] or [mention.spans[0].start in covered]
        if all(known) and not is_trained_here:
            continue
        finding = Finding(
            code=code,
            kind=found.kind,
            spans=tuple(sorted(mention.spans)),
            context=case.context(mention.spans, found.kind),
            confidence=found.confidence,
            stages=found.stages,
        )
        if any(known) or not _stands_alone(case, finding):
            finding = finding.for_review(Reason(Cause.MODEL_ONLY))
        yield finding


def _stands_alone(case: Case, finding: Finding) -> bool:
    """The model's word is enough for a whole item of a list of diagnoses that spells out the code's official name."""
    if _HISTORY_STAGE in finding.stages and finding.confidence >= _HISTORY_ALONE:
        return True
    if finding.section not in _LISTS or len(finding.spans) > 1 or case.is_in(finding, Group.SYMPTOM):
        return False
    entry = case.catalogue.entry(finding.code, finding.kind)
    words = [word.folded for word in case.phrase(finding.start, finding.end)]
    opens_item = not any(word.folded.isalpha() for word in case.around.clause_before(finding.start, 2))
    return finding.is_diagnosis and opens_item and entry is not None and spells_out(words, entry)
