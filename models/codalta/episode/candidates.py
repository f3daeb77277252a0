"""Turns what the mention layer found into findings, each with its context and its learned assertion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from codalta.assertion.context import Context
from codalta.assertion.model import AssertionModel, Assessment, Logits, describe
from codalta.codes import Kind, Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding, Source
from codalta.episode.tables import Signal
from codalta.mentions.mention import Linked, Mention, RankedCode
from codalta.reasons import Cause, Reason
from codalta.text.sections import HISTORY_SECTIONS
from codalta.text.surroundings import offsets_in

# A less likely code is hardly ever signed, whatever else is known of it.
_LEAST_CONFIDENCE = 0.03
# Wording of the site's own that bears on whether a condition is over.
_OF_THE_PAST = (
    *(Signal.ACTIVE_CANCER, Signal.CHILDHOOD, Signal.CURES, Signal.EARLIER),
    *(Signal.ONGOING, Signal.OPERATED, Signal.TREATED),
)
_OF_THE_ONSET = (Signal.LATE_ONSET, Signal.ON_ARRIVAL)

_Key = tuple[str, Kind]


def gather(case: Case, linked: Linked, terms: Sequence[Mention], model: AssertionModel) -> list[Finding]:
    """In text order."""
    sources = _sources(case, linked)
    places = [(term, _term_source(case, term, sources)) for term in terms]
    places += _other_places(case, linked, sources, places)
    places.sort(key=lambda place: min(place[0].spans))
    spans = [tuple(sorted(mention.spans)) for mention, _ in places]
    contexts = [case.context(own, mention.kind) for own, (mention, _) in zip(spans, places, strict=True)]
    features = [
        assertion_features(case, own, source.code, mention.kind, context)
        for own, (mention, source), context in zip(spans, places, contexts, strict=True)
    ]
    network = network_logits(case, spans, linked.assertions) if linked.assertions and spans else None
    findings = []
    for index, assessment in enumerate(model.assess(features, network)):
        mention, source = places[index]
        finding = Finding(
            code=source.code,
            kind=mention.kind,
            spans=spans[index],
            context=contexts[index],
            source=source,
            assessment=assessment,
            novelty=model.novelty(features[index]),
        )
        findings.append(finding.for_review(Reason(Cause.AMBIGUOUS_TERM)) if 0 < source.term_score < 1 else finding)
    return findings


def assertion_features(case: Case, spans: Sequence[Span], code: str, kind: Kind, context: Context) -> list[str]:
    """The text's features, and the code's: an undated pneumonia in the history is over, and a hypertension is not."""
    when = "history" if context.section in HISTORY_SECTIONS else "dated" if context.past else "stay"
    traits = [kind.value, code[:1], code[:3], *case.tables.groups[kind].of(code)]
    if kind is Kind.DIAGNOSIS:
        traits.append(f"chronic {case.catalogue.is_chronic(code)}")
    clause = case.around.clause(spans[0].start, spans[-1].end)
    signals = _OF_THE_PAST if context.past or context.resolved else _OF_THE_ONSET
    return [
        *describe(spans, context, case.around),
        *(f"{kind} {trait} in {when}" for trait in traits),
        *(f"{kind} {trait} resolved" for trait in traits if context.resolved),
        f"{kind} in {context.section}",
        *(f"{signal} {kind} {code[:1]}" for signal in signals if case.signal(signal, clause)),
        f"quarter {4 * spans[0].start // len(case.document.text)} {context.section}",
    ]


def network_logits(case: Case, places: Sequence[Sequence[Span]], by_word: Mapping[int, Logits]) -> Logits:
    """For each place, the mean over its words. One outside every sentence gets zeros."""
    logits = np.zeros((len(places), len(Assessment._fields)), np.float32)
    for row, spans in zip(logits, places, strict=True):
        if words := [by_word[word.start] for span in spans for word in case.around.inside(*span)]:
            row += sum(words) / len(words)
    return logits


def _sources(case: Case, linked: Linked) -> dict[_Key, Source]:
    """By code of the edition in force. Where two older codes have become one, the likelier speaks for it."""
    hospital = _by_code(case, linked.by_hospital or ())
    sources = {
        key: Source(
            code=key[0],
            stages=found.stages,
            confidence=found.confidence,
            features=found.features,
            firm=found.accepted,
        )
        for key, found in _by_code(case, linked.codes).items()
    }
    for key, found in hospital.items():
        known = sources.get(key) or Source(code=key[0], stages=(), confidence=0.0, firm=False)
        firm = known.firm or found.accepted
        sources[key] = replace(known, stages=found.stages, by_hospital=found.confidence, firm=firm)
    return sources


def _by_code(case: Case, ranked: Sequence[RankedCode]) -> dict[_Key, RankedCode]:
    return {
        (code, found.kind): found
        for found in sorted(ranked, key=lambda found: found.confidence)
        if (code := case.catalogue.carry_forward(found.code, found.kind))
    }


def _term_source(case: Case, term: Mention, sources: Mapping[_Key, Source]) -> Source:
    code = case.catalogue.carry_forward(term.code, term.kind) or term.code
    known = sources.get((code, term.kind)) or Source(code=code, stages=(), confidence=0.0)
    stages = tuple(dict.fromkeys((term.stage, *known.stages)))
    return replace(known, stages=stages, term_score=term.score, local=term.local, firm=True)


def _other_places(
    case: Case, linked: Linked, sources: Mapping[_Key, Source], terms: Sequence[tuple[Mention, Source]]
) -> list[tuple[Mention, Source]]:
    """The models' mentions, but for those that repeat one of the same code or dispute a hospital's own term."""
    taken: dict[_Key, set[int]] = {}
    for term, source in terms:
        taken.setdefault((source.code, term.kind), set()).update(offsets_in(term.spans))
    local = offsets_in(span for term, _ in terms if term.local for span in term.spans)
    places = []
    for key, found in _likely(case, linked):
        for mention in found.mentions:
            offsets = offsets_in(mention.spans)
            if offsets and offsets.isdisjoint(taken.setdefault(key, set())) and offsets.isdisjoint(local):
                taken[key] |= offsets
                strength = mention.score / max(found.mentions[0].score, 1e-9)
                places.append((mention, replace(sources[key], strength=strength)))
    return places


def _likely(case: Case, linked: Linked) -> Iterator[tuple[_Key, RankedCode]]:
    yield from _by_code(case, [found for found in linked.codes if found.confidence >= _LEAST_CONFIDENCE]).items()
    yield from _by_code(case, [found for found in linked.by_hospital or () if found.accepted]).items()
