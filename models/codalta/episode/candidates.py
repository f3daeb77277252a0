"""Turns what the mention layer found into findings, each with its context and its learned assertion."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from codalta.assertion.context import Context
from codalta.assertion.model import NETWORK_OUTPUTS, AssertionModel, Logits, describe
from codalta.codes import Kind, Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding, Source
from codalta.episode.signals import Signal
from codalta.mentions.mention import Linked, Mention, RankedCode
from codalta.reasons import Cause, Reason
from codalta.text.sections import HISTORY_SECTIONS
from codalta.text.surroundings import offsets_in

# A less likely code is hardly ever signed, whatever else is known of it.
_LEAST_CONFIDENCE = 0.03
# Nor is a guess whose confidence, times the chance that such words are signed, is below this.
_HOPELESS = 0.015
# Wording of the site's own that bears on whether a condition is over.
_OF_THE_PAST = (
    *(Signal.ACTIVE_CANCER, Signal.CHILDHOOD, Signal.CURES, Signal.EARLIER),
    *(Signal.ONGOING, Signal.OPERATED, Signal.TREATED),
)
_OF_THE_ONSET = (Signal.LATE_ONSET, Signal.ON_ARRIVAL)

_Key = tuple[str, Kind]


class Candidate(NamedTuple):
    """A place that may mean a code, as the assertion model reads it."""

    source: Source
    kind: Kind
    spans: tuple[Span, ...]
    context: Context
    features: list[str]


def gather(case: Case, linked: Linked, terms: Sequence[Mention], model: AssertionModel) -> list[Finding]:
    """In text order."""
    return assessed(case, candidates(case, linked, terms), linked.assertions, model)


def candidates(case: Case, linked: Linked, terms: Sequence[Mention]) -> list[Candidate]:
    sources = _Sources(case, linked)
    places = [(term, sources.of_term(term)) for term in terms]
    places += _other_places(case, linked, sources, places)
    # Several codes often claim the same words, which are then read once.
    read: dict[tuple[tuple[Span, ...], Kind], tuple[Context, list[str]]] = {}
    found = []
    for mention, source in sorted(places, key=lambda place: min(place[0].spans)):
        spans, kind = tuple(sorted(mention.spans)), mention.kind
        if (spans, kind) not in read:
            context = case.context(spans, kind)
            read[spans, kind] = context, text_features(case, spans, kind, context)
        context, features = read[spans, kind]
        found.append(
            Candidate(source, kind, spans, context, features + code_features(case, source.code, kind, context))
        )
    return found


def assessed(
    case: Case, found: Sequence[Candidate], by_word: Mapping[int, Logits] | None, model: AssertionModel
) -> list[Finding]:
    network = network_logits(case, [one.spans for one in found], by_word) if by_word and found else None
    findings = []
    for one, assessment in zip(found, model.assess([one.features for one in found], network), strict=True):
        if not one.source.firm and (one.source.confidence or 0) * assessment.signed < _HOPELESS:
            continue
        finding = Finding(
            code=one.source.code,
            kind=one.kind,
            spans=one.spans,
            context=one.context,
            source=one.source,
            assessment=assessment,
            novelty=model.novelty(one.features),
        )
        findings.append(finding.for_review(Reason(Cause.AMBIGUOUS_TERM)) if 0 < one.source.term_score < 1 else finding)
    return findings


def text_features(case: Case, spans: Sequence[Span], kind: Kind, context: Context) -> list[str]:
    clause = case.around.clause(spans[0].start, spans[-1].end)
    signals = _OF_THE_PAST if context.past or context.resolved else _OF_THE_ONSET
    return [
        *describe(spans, context, case.around),
        f"{kind} in {context.section}",
        *(f"{signal} {kind}" for signal in signals if case.signal(signal, clause)),
        f"quarter {4 * spans[0].start // len(case.document.text)} {context.section}",
    ]


def code_features(case: Case, code: str, kind: Kind, context: Context) -> list[str]:
    """An undated pneumonia in the history is over, and a hypertension is not."""
    when = "history" if context.section in HISTORY_SECTIONS else "dated" if context.past else "stay"
    traits = [kind.value, code[:1], code[:3], *case.tables.groups[kind].of(code)]
    if kind is Kind.DIAGNOSIS:
        traits.append(f"chronic {case.catalogue.is_chronic(code)}")
    features = [f"{kind} {trait} in {when}" for trait in traits]
    features += [f"{kind} {trait} resolved" for trait in traits if context.resolved]
    return [*features, f"code {code}", f"category {code[:3]}", f"{kind} {code[:1]} {case.concludes} {context.section}"]


def network_logits(case: Case, places: Sequence[Sequence[Span]], by_word: Mapping[int, Logits]) -> Logits:
    """For each place, the mean over its words. One outside every sentence gets zeros."""
    nothing = [np.zeros(NETWORK_OUTPUTS, np.float32)]
    words = [[by_word[word.start] for span in own for word in case.around.inside(*span)] or nothing for own in places]
    counts = np.array(list(map(len, words)), np.int32)
    sums = np.add.reduceat(np.array(list(chain.from_iterable(words))), counts.cumsum() - counts)
    means: Logits = np.divide(sums, counts[:, None], dtype=np.float32)
    return means


class _Sources:
    """By code of the edition in force. Where two older codes have become one, the likelier speaks for it."""

    def __init__(self, case: Case, linked: Linked) -> None:
        self._catalogue = case.catalogue
        self._linked, self._hospital = _by_code(case, linked.codes), _by_code(case, linked.by_hospital or ())

    def of(self, key: _Key, *, strength: float = 1.0, term: Mention | None = None) -> Source:
        found, theirs = self._linked.get(key), self._hospital.get(key)
        stages = last.stages if (last := theirs or found) else ()
        return Source(
            code=key[0],
            stages=tuple(dict.fromkeys((term.stage, *stages))) if term else stages,
            confidence=found.confidence if found else 0.0,
            term_score=term.score if term else 0.0,
            strength=strength,
            features=found.features if found else {},
            by_hospital=theirs.confidence if theirs else None,
            local=bool(term and term.local),
            firm=bool(term or (found and found.accepted) or (theirs and theirs.accepted)),
        )

    def of_term(self, term: Mention) -> Source:
        return self.of((self._catalogue.carry_forward(term.code, term.kind) or term.code, term.kind), term=term)


def _by_code(case: Case, ranked: Sequence[RankedCode]) -> dict[_Key, RankedCode]:
    return {
        (code, found.kind): found
        for found in sorted(ranked, key=attrgetter("confidence"))
        if (code := case.catalogue.carry_forward(found.code, found.kind))
    }


def _other_places(
    case: Case, linked: Linked, sources: _Sources, terms: Sequence[tuple[Mention, Source]]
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
                places.append((mention, sources.of(key, strength=strength)))
    return places


def _likely(case: Case, linked: Linked) -> Iterator[tuple[_Key, RankedCode]]:
    yield from _by_code(case, [found for found in linked.codes if found.confidence >= _LEAST_CONFIDENCE]).items()
    yield from _by_code(case, [found for found in linked.by_hospital or () if found.accepted]).items()
