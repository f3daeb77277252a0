"""Turns the mention layer's output into findings, and decides how far each source is trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from codalta.codes import Kind
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rule_tables import Group
from codalta.mentions.mention import Mention, RankedCode
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section

# A fixed weight for a vocabulary term, not a calibrated probability.
_TERM_CONFIDENCE = 0.9
_MODEL_ALONE_CONFIDENCE = 0.8
_MODEL_ALONE_SECTIONS = {
    Kind.DIAGNOSIS: DIAGNOSIS_SECTIONS | {Section.PERSONAL_HISTORY, Section.CARDIAC_RISK},
    Kind.PROCEDURE: frozenset({Section.PROCEDURES}),
}


def gather(case: Case, ranked: Sequence[RankedCode], terms: Sequence[Mention]) -> list[Finding]:
    """In text order."""
    current = (
        replace(found, code=code)
        for found in ranked
        if found.accepted and (code := case.catalogue.carry_forward(found.code, found.kind))
    )
    modelled = {(found.code, found.kind): found for found in sorted(current, key=lambda found: found.confidence)}
    named = [finding for term in terms for finding in _from_term(case, term, modelled.get((term.code, term.kind)))]
    covered = {offset for finding in named for span in finding.spans for offset in range(*span)}
    guessed = [finding for found in modelled.values() for finding in _from_model(case, found, covered)]
    return sorted([*named, *guessed], key=lambda finding: finding.start)


def _from_term(case: Case, term: Mention, agreeing: RankedCode | None) -> Iterator[Finding]:
    if (code := case.catalogue.carry_forward(term.code, term.kind)) is None:
        return
    finding = Finding(
        code=code,
        kind=term.kind,
        spans=term.spans,
        context=case.contexts.of(term.spans, term.kind),
        confidence=max(_TERM_CONFIDENCE * term.score, agreeing.confidence if agreeing else 0),
        stages=(term.stage, *(agreeing.stages if agreeing else ())),
    )
    yield finding if term.score == 1 else finding.for_review("ambiguous-term", "the term has more than one meaning")


def _from_model(case: Case, found: RankedCode, covered: set[int]) -> Iterator[Finding]:
    """Where the vocabulary has read the same words, its reading stands."""
    for mention in found.mentions:
        if not mention.spans:
            continue
        words = [word for span in mention.spans for word in case.around.inside(*span) if len(word.folded) > 3]
        known = [word.start in covered for word in words] or [mention.spans[0].start in covered]
        if all(known):
            continue
        finding = Finding(
            code=found.code,
            kind=found.kind,
            spans=tuple(sorted(mention.spans)),
            context=case.contexts.of(mention.spans, found.kind),
            confidence=found.confidence,
            stages=found.stages,
        )
        if any(known) or not _stands_alone(case, finding):
            finding = finding.for_review("model-only", "only the statistical model reads these words this way")
        yield finding


def _stands_alone(case: Case, finding: Finding) -> bool:
    return (
        finding.confidence >= _MODEL_ALONE_CONFIDENCE
        and len(finding.spans) == 1
        and finding.section in _MODEL_ALONE_SECTIONS[finding.kind]
        and not case.is_in(finding, Group.SYMPTOM)
    )
