"""Finds the words that may name an operation, and gathers what the report says for each code that they may have."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nlargest
from math import exp

import numpy as np

from codalta.codes import Kind, Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.procedures import WORDS
from codalta.episode.procedures.axes import ENDING_GROUPS, SITE, TARGET_GROUPS, TARGET_LENGTH
from codalta.episode.procedures.model import Clues, ProcedureModel
from codalta.episode.procedures.wording import (
    Phrase,
    Token,
    affirmed,
    extent,
    is_governed,
    phrases_at,
    tokens_in,
    with_pairs,
)
from codalta.files.arrays import Array
from codalta.mentions.mention import Mention
from codalta.text.phrases import Phrases
from codalta.text.sections import DIAGNOSIS_SECTIONS, HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence

STAGE = "procedures"
# Turns mentions into findings, in text order, with what the report asserts of each.
Assess = Callable[[Sequence[Mention]], Iterable[Finding]]

_LEAST_HEAD_ODDS = -2.8
LEAST_DONE_ODDS = -3
_LEAST_HINT = 0.15
_SHORTLIST = 32
_MOST_KIN = 8
_SENTENCES_BEFORE, _SENTENCES_AFTER = 3, 3
_IN_FULL = 0.9
# What each row of `Reading.around` counts for in the shortlist: what words say little, and names in full.
_ROUGHLY = np.array([0, 3, *[1 / 6, 1] * 4], np.float32)
# No more operations than this are built, since each is weighed against all the others.
_MOST_OPERATIONS = 400
_OF_AN_APPROACH = Phrases(WORDS.in_order("tell of an approach"))
_REASONS = DIAGNOSIS_SECTIONS | {Section.REASON}
_BY_TARGET_GROUP, _BY_ENDING_GROUP = (
    np.eye(max(groups) + 1)[list(groups)] for groups in (TARGET_GROUPS, ENDING_GROUPS)
)


@dataclass(kw_only=True, eq=False)
class Operation:
    """One word that may name an operation, with its phrase."""

    sentence: int
    # Among the sentence's tokens.
    head: int
    head_odds: float
    span: Span
    phrase: Phrase
    # What the phrase says for each part, and the log probability that it gives each target.
    scores: Array
    targets: Array
    # The mention layer's findings that hold the word.
    hints: Sequence[Finding]
    # Whether it lies in the phrase of an earlier word, and whether it depends on that word.
    nested: bool
    governed: bool
    finding: Finding = field(init=False)
    # The log odds that the words around it tell of an operation of this stay.
    done: float = field(init=False)

    @property
    def terms(self) -> list[Finding]:
        """Those of its hints that the vocabulary gave."""
        return [hint for hint in self.hints if hint.source.term_score]

    @property
    def presence(self) -> float:
        return self.finding.stated / (1 + exp(-self.done - 2))


class Reading:
    """A report's operations. `hints` are the procedures that the mention layer found."""

    def __init__(self, case: Case, model: ProcedureModel, hints: Sequence[Finding], assess: Assess) -> None:
        self.case, self.model, self.scorer, self.weights = case, model, model.scorer, model.weights
        self.sentences = case.document.sentences
        self.hints = hints
        self._tokens: dict[int, list[Token]] = {}
        self._clues: dict[int, Clues] = {}
        self._last: tuple[Operation, Array] | None = None
        # The starts of the words that there was no room to build.
        self.unbuilt: set[int] = set()
        found = self._likeliest_done()
        mentions = {one.span.start: self._mention(one) for one in reversed(found)}
        assessed = {one.start: one for one in assess(list(mentions.values()))} if found else {}
        for operation in found:
            operation.finding = assessed[operation.span.start]
        self.operations = [one for one in found if one.finding.status is not Status.EXCLUDED]

    def _likeliest_done(self) -> list[Operation]:
        """In text order. Where there are too many, a wording that is new goes before one that is repeated."""
        times: Counter[tuple[str, ...]] = Counter()

        def ranked() -> Iterator[tuple[tuple[int, float], int, Operation]]:
            for place, operation in enumerate(self._find()):
                operation.done = self.model.done.odds(self.surroundings(operation))
                if operation.done >= LEAST_DONE_ODDS:
                    wording = tuple(operation.phrase.tokens)
                    times[wording] += 1
                    self.unbuilt.add(operation.span.start)
                    yield (-times[wording], operation.done), place, operation

        kept = nlargest(_MOST_OPERATIONS, ranked(), key=lambda one: one[0])
        self.unbuilt -= {operation.span.start for _, _, operation in kept}
        return [operation for _, _, operation in sorted(kept, key=lambda one: one[1])]

    def tokens(self, sentence: int) -> list[Token]:
        if sentence not in self._tokens:
            self._tokens[sentence] = tokens_in(self.sentences[sentence].folded)
        return self._tokens[sentence]

    def _affirmed(self, sentence: int) -> list[str]:
        return with_pairs(affirmed(self.sentences[sentence], self.tokens(sentence)))

    def _clues_in(self, sentence: int) -> Clues:
        if sentence not in self._clues:
            self._clues[sentence] = self.scorer.clues(self._affirmed(sentence))
        return self._clues[sentence]

    def _find(self) -> Iterator[Operation]:
        hints: dict[int | None, list[Finding]] = defaultdict(list)
        for hint in self.hints:
            hints[self.case.document.sentence_index(hint.start)].append(hint)
        for number, sentence in enumerate(self.sentences):
            if sentence.section not in HISTORY_SECTIONS:
                yield from self._find_in(number, sentence, hints.get(number, ()))

    def _find_in(self, number: int, sentence: Sentence, hints: Sequence[Finding]) -> Iterator[Operation]:
        tokens, words = self.tokens(number), sentence.words
        odds = self.model.head_odds(tokens)
        heads = {at for at, own in enumerate(odds) if own >= _LEAST_HEAD_ODDS}
        for hint in (hint for hint in hints if weight_of(hint) >= _LEAST_HINT):
            if self.case.is_in(hint, Group.ROUTINE_TEST):
                continue
            first = bisect_left(tokens, hint.start, key=lambda token: words[token.word].start)
            if first < len(tokens) and not any(hint.start <= words[tokens[at].word].start < hint.end for at in heads):
                heads.add(first)
        reached = 0
        for head in sorted(heads):
            end, word = extent(sentence, tokens, head, heads), words[tokens[head].word]
            own = [hint for hint in hints if any(start <= word.start < stop for start, stop in hint.spans)]
            for written, last in phrases_at(sentence, tokens, head, end):
                phrase = Phrase(written.tokens, self._fracture(own) | written.weights)
                scores = self.scorer.phrase(phrase)
                yield Operation(
                    sentence=number,
                    head=head,
                    head_odds=odds[head],
                    span=Span(word.start, words[last.word].end),
                    phrase=phrase,
                    scores=scores,
                    targets=_normalised(self.weights.summing @ scores),
                    hints=own,
                    nested=head < reached,
                    governed=head - 1 in heads and is_governed(sentence, tokens, head),
                )
            reached = max(reached, end)

    def _fracture(self, hints: Sequence[Finding]) -> dict[str, float]:
        """The words that a rule has taken a term's body part from: the fracture that an `osteosíntesis` mends."""
        sited = (hint for hint in hints if len(hint.source.code) < TARGET_LENGTH and hint.source.term_score)
        words = [
            word
            for hint in sited
            for spans in hint.support
            for span in spans
            for word in self.case.around.inside(*span)
        ]
        return dict.fromkeys(with_pairs(tokens_in([word.folded for word in words])), 1.0)

    def _mention(self, operation: Operation) -> Mention:
        """Cues are read for the first words alone: in `legrado sin incidencias`, nothing is negated."""
        word = self.sentences[operation.sentence].words[self.tokens(operation.sentence)[operation.head].word]
        ends = [hint.spans[0].end for hint in operation.hints if hint.start == word.start and hint.source.firm]
        span = Span(word.start, max(word.end, min(ends, default=0)))
        return Mention(code=self._likeliest(operation), kind=Kind.PROCEDURE, spans=(span,), score=1.0, stage=STAGE)

    def _likeliest(self, operation: Operation) -> str:
        return self.weights.targets[int(operation.targets.argmax())][:TARGET_LENGTH]

    def surroundings(self, operation: Operation) -> list[str]:
        """The features by which `done` tells an operation of this stay from any other use of its word."""
        sentence, tokens = self.sentences[operation.sentence], self.tokens(operation.sentence)
        at, head, code = tokens[operation.head].word, operation.phrase.head, self._likeliest(operation)
        before, after = ("", "", *sentence.folded[:at])[-2:], (*sentence.folded[at + 1 : at + 3], "", "")
        kind = code[0] + code[2]
        return [
            *(f"word {head}", f"ending {sentence.folded[at][-4:]}", f"target {code}", f"table {code[:3]}"),
            *(f"operation {kind}", f"in {sentence.section}", f"{code[0]} in {sentence.section}"),
            *(f"after {before[1]}", f"after {before[0]} {before[1]}", f"{head} after {before[1]}"),
            *(f"before {after[0]}", f"before {after[0]} {after[1]}", f"gap {sentence.gaps[at].strip()[:1]}"),
            *(f"earlier {token.text}" for token in tokens[max(operation.head - 6, 0) : operation.head]),
            *(f"later {token.text}" for token in tokens[operation.head + 1 : operation.head + 7]),
            *(f"{head} with {token.text}" for token in tokens[operation.head + 1 : operation.head + 2]),
            f"after {before[1]} in {sentence.section in DIAGNOSIS_SECTIONS}",
            *(f"term {bool(operation.terms)} in {sentence.section}", f"opens {at == 0} in {sentence.section}"),
            f"sure {int(5 * np.exp(operation.targets.max()))}",
        ]

    @cached_property
    def of_report(self) -> tuple[Array, Array]:
        """What the diagnoses say for each part, and what the sentences that tell of operations do."""
        reasons = (at for at, sentence in enumerate(self.sentences) if sentence.section in _REASONS)
        operative = {one.sentence for one in self.operations if one.presence > 0.3}
        operative.update(at for at, sentence in enumerate(self.sentences) if sentence.section is Section.PROCEDURES)
        told = (
            self.case.document.sentence_index(span.start)
            for span in self.case.spans_of(_OF_AN_APPROACH)
            if self.case.is_current(span)
        )
        operative.update(at for at in told if at is not None and self.sentences[at].section not in HISTORY_SECTIONS)
        return self._said_in(reasons), self._said_in(operative)

    def _said_in(self, sentences: Iterable[int]) -> Array:
        return self.scorer.gathered(map(self._clues_in, sentences))

    def around(self, operation: Operation) -> Array:
        """By zone, the two rows of evidence: of its phrase, the rest of its sentence, its passage and the report."""
        # Operations are built one after another, and the array is large, so only the last one's is kept.
        if self._last is None or self._last[0] is not operation:
            at, phrase = operation.sentence, operation.phrase.weights
            own = operation.scores, self.scorer.names(phrase)
            rest = self.scorer.evidence([token for token in self._affirmed(at) if token not in phrase])
            near = range(max(at - _SENTENCES_BEFORE, 0), min(at + _SENTENCES_AFTER + 1, len(self.sentences)))
            passage = (one for one in near if one != at and self.sentences[one].section not in HISTORY_SECTIONS)
            self._last = operation, np.array([own, rest, self._said_in(passage), *self.of_report])
        return self._last[1]

    @cached_property
    def _named(self) -> tuple[Array, Array]:
        """How surely the likeliest and the next likeliest of the report's phrases name each target."""
        best, second = np.zeros((2, len(self.weights.targets)), np.float32)
        for operation in self.operations:
            own = np.exp(operation.targets) * np.float32(operation.presence)
            best, second = np.maximum(best, own), np.maximum(second, np.minimum(best, own))
        return best, second

    @cached_property
    def _hinted(self) -> Array:
        hinted: Array = self._target_hints(one for one in self.hints if one.is_proposed).max(axis=0)
        return hinted

    def _target_hints(self, hints: Iterable[Finding]) -> Array:
        """For each target: whether a term names it, or just its table; and how surely a model does."""
        hinted = np.zeros((4, len(self.weights.targets)), np.float32)
        for hint in hints:
            row = (0 if hint.source.term_score else 2) + (len(hint.code) < TARGET_LENGTH)
            targets = list(self.weights.targets_of(hint.code))
            hinted[row, targets] = np.maximum(hinted[row, targets], weight_of(hint))
        return hinted

    def target_evidence(self, operation: Operation, also: Sequence[int] = ()) -> tuple[Array, Array]:
        """The likeliest targets, with those in `also`, and a row of evidence for each.

        The evidence is there again if the phrase names no body part, since the rest of the report then counts for more.
        """
        zones, hinted = self.around(operation), self._target_hints(operation.hints)
        own, (best, second) = zones[0], self._named
        elsewhere = np.where(np.exp(operation.targets) * np.float32(operation.presence) >= best, second, best)
        said = _ROUGHLY @ zones.reshape(len(_ROUGHLY), -1)
        rough = operation.targets + self.weights.summing @ said + 3 * (hinted.sum(axis=0) + elsewhere)
        likeliest = (-rough).argpartition(_SHORTLIST)[:_SHORTLIST]
        chosen = np.array(sorted({*likeliest.tolist(), *also}))
        parts = self.weights.target_parts[chosen]
        by_group = _by_group(zones, parts, _BY_TARGET_GROUP)
        # A body part that the phrase names in full, and the words that speak for it.
        in_full = own[1, parts[:, SITE]] > _IN_FULL
        named_well = in_full * own[0, parts[:, SITE]].clip(0, 3)
        # `biopsias del colon descendente` names a finer part than its term does.
        tables = {term.code[:3] for term in operation.terms}
        in_tables = [self.weights.targets[target][:3] in tables for target in chosen.tolist()]
        is_finer = in_full * in_tables * (hinted[0, chosen] == 0)
        beliefs = (
            3 * np.exp(operation.targets[chosen]),
            named_well,
            2 * is_finer,
            elsewhere[chosen],
            self._hinted[chosen],
        )
        evidence = np.concatenate([by_group, hinted[:, chosen], beliefs]).T
        named = own[1, self.weights.target_parts[likeliest, SITE]].max()
        return chosen, np.concatenate([evidence * named, evidence * (1 - named)], axis=1)

    def ending_evidence(self, operation: Operation, prefix: str) -> tuple[Sequence[str], Array]:
        """The codes that start with `prefix`, and a row of evidence for each."""
        codes, parts = self.scorer.endings(prefix)
        kin = self.kin(operation, self.weights.target_of[prefix[:TARGET_LENGTH]])
        of_kin = self.scorer.evidence(token for one in kin for token in one.phrase.weights)
        zones = self.around(operation), of_kin, self._said_in({one.sentence for one in kin})
        hinted = np.zeros((2, len(codes)))
        for hint in (hint for hint in operation.hints if hint.code[:3] == prefix[:3]):
            ending, row = hint.code[TARGET_LENGTH:], 0 if hint.source.term_score else 1
            fits = [weight_of(hint) * code[TARGET_LENGTH:].startswith(ending) for code in codes] if ending else 0
            hinted[row] = np.maximum(hinted[row], fits)
        return codes, np.concatenate([*(_by_group(zone, parts, _BY_ENDING_GROUP) for zone in zones), hinted]).T

    def kin(self, operation: Operation, target: int) -> list[Operation]:
        """The other phrases that seem to tell of the same operation: the nearest, in text order."""
        kin = [one for one in self.operations if one is not operation and one.targets[target] > -2]
        first = max(bisect_left(kin, operation.span, key=lambda one: one.span) - _MOST_KIN // 2, 0)
        return kin if len(kin) <= _MOST_KIN else kin[first : first + _MOST_KIN]

    def likely_targets(self, operation: Operation) -> list[tuple[int, float]]:
        """Best first, each with its probability."""
        targets, evidence = self.target_evidence(operation)
        chances = softmax(evidence @ self.model.for_target).tolist()
        return sorted(zip(targets.tolist(), chances, strict=True), key=lambda one: -one[1])


def weight_of(hint: Finding) -> float:
    return hint.source.term_score or (hint.source.confidence or 0) * hint.source.strength


def softmax(scores: Array) -> Array:
    """SciPy's takes ten times as long on so few numbers."""
    return np.exp(_normalised(scores))


def _by_group(zones: Array, parts: Array, groups: Array) -> Array:
    """A column for each list of parts, and a row for each zone, each row of its evidence and each group of parts."""
    by_zone: Array = groups.T @ zones.take(parts.T, axis=-1)
    return by_zone.reshape(-1, len(parts))


def _normalised(scores: Array) -> Array:
    shifted = scores - scores.max()
    normalised: Array = shifted - np.log(np.exp(shifted).sum())
    return normalised
