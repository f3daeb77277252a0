"""Fits the model of procedures, step by step. Each step learns from the answers that the steps before it give for
reports that they have not learned, by cross-validation."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

from codalta.assertion.model import AssertionModel
from codalta.coder import Coder
from codalta.codes import Assertion, Kind, Report, Span
from codalta.corpus import CodedStay, LabelledMention, TeachingDocument
from codalta.episode.candidates import gather
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.phases import OF_MENTIONS, apply
from codalta.episode.procedures.axes import TARGET_LENGTH
from codalta.episode.procedures.describing import describe
from codalta.episode.procedures.model import ALWAYS, ProcedureModel, Regression, Scorer, Weights, head_features
from codalta.episode.procedures.operations import LEAST_DONE_ODDS, Operation, Reading
from codalta.episode.procedures.proposing import candidates, read
from codalta.episode.procedures.wording import extent, phrases_at, tokens_in, with_next
from codalta.files.arrays import Array
from codalta.mentions.mention import Linked
from codalta.terminology.procedure_tables import AXIS_COUNT, matching_codes
from codalta.training.procedures.examples import Example, as_stated, composed, names_of_parts, quoted, written
from codalta.training.procedures.weights import Learner, untrained, with_names

FOLDS = 4
_ROUNDS_OF_PHRASES, _ROUNDS_OF_REPORTS = 4, 3
# While reports are learned, one written phrase in so many is repeated, so that none is forgotten.
_REPEATED = 4
# A code that a coder might add or not is true, but says less about what is signed.
_OPTIONAL_WEIGHT = 0.15
# What a kind of evidence is taken to be worth, until the reports show otherwise.
_LIKELY_WORTH = 0.3
_TREES = 250
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.04,
    "num_leaves": 8,
    "min_data_in_leaf": 25,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "lambda_l2": 10,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}
# More of these can only speak for a code, or only against it.
_FOR = (
    *("strength", "strength_sum", "sentences", "belief", "done_most", "listed", "in_course", "concluded", "term"),
    *("linked", "is_term", "head", "head_says", "site_named", "site_diagnosed", "of_target", "of_ending", "of_phrase"),
    *("done", "present"),
)
_AGAINST = (
    *("in_diagnosis", "among_past", "hint_doubted", "past", "planned", "doubted", "undone"),
    *("against_target", "against_table", "against_site", "against_words"),
)


@dataclass(frozen=True, kw_only=True, slots=True)
class Coded:
    """A report with what the mention layer makes of it. One report may be there twice, with and without the network."""

    report: TeachingDocument
    fold: int
    case: Case
    linked: Linked
    findings: Sequence[Finding]
    # Of its share among the times that the report is there.
    weight: float


class Sample(NamedTuple):
    features: Mapping[str, float]
    label: bool
    weight: float


def code_reports(reports: Sequence[TeachingDocument], coders: Sequence[Coder]) -> Iterator[Coded]:
    """A held report is linked by each coder. The pack has learned the others, so they get the vocabulary alone."""
    coder = coders[0]
    for number, report in enumerate(reports):
        document = coder.segmenter.segment(report.text)
        case, terms = coder.rulebook.case(Report(text=report.text), document), coder.vocabulary.find(document)
        links = [one.link([document], [terms])[0] for one in coders] if report.held else [Linked()]
        for linked in links:
            findings = apply(OF_MENTIONS, gather(case, linked, terms, coder.decision.assertion), case)
            yield Coded(
                report=report, fold=number % FOLDS, case=case, linked=linked, findings=findings, weight=1 / len(links)
            )


def fit_model(corpus: Path, coded: Sequence[Coded], assertion: AssertionModel) -> ProcedureModel:
    *without_fold, whole = fit_words(corpus, coded)
    readings = [read(one.findings, one.case, one.linked, assertion, without_fold[one.fold]) for one in coded]
    model = fit_evidence(whole, coded, readings)
    return replace(model, trees=fit_trees([one for own in map(samples, coded, readings) for one in own]))


def fit_words(corpus: Path, coded: Sequence[Coded]) -> list[ProcedureModel]:
    """What words say: without each fold in turn, and then from all the reports."""
    terms = list(written(corpus))
    phrases = [*terms, *composed(corpus)]
    reports = list({one.report.id: one for one in coded}.values())
    learned = [[one for one in reports if one.fold != fold] for fold in range(FOLDS + 1)]
    heads = [_fit_heads(phrases, own) for own in learned]
    examples = [[*quoted(one.report for one in own), *_in_context(own, heads[-1])] for own in learned]
    weights = untrained([*phrases, *examples[-1]])
    base, names = Learner(weights), names_of_parts(corpus, weights.target_of)
    unlearned = Scorer(with_names(weights, names, terms))
    base.learn(phrases, _ROUNDS_OF_PHRASES)
    models = []
    for own_heads, own in zip(heads, examples, strict=True):
        learner = base.copy()
        for turn in range(_ROUNDS_OF_REPORTS):
            learner.learn([*(as_stated(one, unlearned) for one in own), *phrases[turn::_REPEATED]], 1)
        models.append(_of_words(with_names(learner.fitted(), names, terms), own_heads))
    return models


def _of_words(weights: Weights, heads: Regression) -> ProcedureModel:
    unfitted = np.zeros(0)
    model = ProcedureModel(
        weights=weights, heads=heads, done=Regression(weights={}), for_target=unfitted, for_ending=unfitted
    )
    # With its weights rounded as they are stored.
    return ProcedureModel.from_bytes(model.to_bytes())


def _procedures(report: TeachingDocument) -> list[LabelledMention]:
    return [one for one in report.mentions if one.kind is Kind.PROCEDURE and one.code and matching_codes(one.code)]


def _fit_heads(phrases: Sequence[Example], reports: Sequence[Coded]) -> Regression:
    """The first word of a phrase or a mention is a head. A later one counts a little against, and any other in full."""
    counts: Counter[tuple[str, str, bool]] = Counter()
    groups = reports[0].case.tables.groups[Kind.PROCEDURE]
    for example in (one for one in phrases if Group.ROUTINE_TEST not in groups.of(one.code)):
        head, *others = example.phrase.tokens
        counts[head, "" if example.composed else " ".join([head, *others[:1]]), True] += 2 if example.composed else 4
        counts.update((token, "", False) for token in others)
    for one in reports:
        spans = [
            mention.spans[0]
            for mention in _procedures(one.report)
            if Group.ROUTINE_TEST not in groups.of(mention.code or "")
        ]
        for sentence in one.case.document.sentences:
            reached, tokens = set[Span](), tokens_in(sentence.folded)
            for token, (text, pair) in zip(tokens, with_next(tokens), strict=True):
                inside = {span for span in spans if span.start <= sentence.words[token.word].start < span.end}
                counts[text, pair, bool(inside - reached)] += 1 if inside and inside <= reached else 4
                reached |= inside
    opening = {pair for _, pair, is_head in counts if is_head and " " in pair}
    merged: Counter[tuple[tuple[str, ...], bool]] = Counter()
    for (text, pair, is_head), count in counts.items():
        merged[(*head_features(text), *[pair] * (pair in opening)), is_head] += count
    return _regression([(*key, count / 4) for key, count in merged.items()], freedom=1.5, fewest=1)


def _in_context(reports: Sequence[Coded], heads: Regression) -> Iterator[Example]:
    """The phrases of the labelled mentions as they are cut from a report, with the words that trail after them."""
    seen = set()
    for one in reports:
        for mention in _procedures(one.report):
            span = mention.spans[0]
            if (sentence := one.case.document.sentence_at(span.start)) is None or mention.code is None:
                continue
            tokens = tokens_in(sentence.folded)
            own = {
                at for at, (text, pair) in enumerate(with_next(tokens)) if heads.odds([*head_features(text), pair]) > -1
            }
            for head in (at for at in sorted(own) if span.start <= sentence.words[tokens[at].word].start < span.end):
                phrase, _ = next(phrases_at(sentence, tokens, head, extent(sentence, tokens, head, own)))
                if (key := (tuple(phrase.weights), mention.code)) not in seen:
                    seen.add(key)
                    yield Example(phrase, mention.code)


def _regression(rows: Sequence[tuple[Sequence[str], bool, float]], *, freedom: float, fewest: int) -> Regression:
    counts = Counter(name for features, _, _ in rows for name in set(features))
    names = {name: column for column, name in enumerate(sorted(one for one in counts if counts[one] >= fewest))}
    cells = [(row, names[name]) for row, (features, _, _) in enumerate(rows) for name in features if name in names]
    inputs = csr_array((np.ones(len(cells)), np.array(cells, np.int32).T), (len(rows), len(names)))
    _, labels, weights = zip(*rows, strict=True)
    fitted = LogisticRegression(C=freedom, solver="liblinear", random_state=0).fit(inputs, labels, weights)
    named = zip([*names, ALWAYS], np.append(fitted.coef_, fitted.intercept_).round(2).tolist(), strict=True)
    return Regression(weights={name: weight for name, weight in named if abs(weight) >= 0.08})


def fit_evidence(model: ProcedureModel, coded: Sequence[Coded], readings: Sequence[Reading]) -> ProcedureModel:
    """Fits which words tell of this stay, and what each kind of evidence is worth. The readings take both over."""
    by_fold: list[list[tuple[Sequence[str], bool, float]]] = [[] for _ in range(FOLDS)]
    for one, reading in zip(coded, readings, strict=True):
        for operation in reading.operations:
            label, weight = _is_done(operation, reading, one.report)
            by_fold[one.fold].append((reading.surroundings(operation), label, weight * one.weight))
    *without_fold, done = (
        _regression([row for other, rows in enumerate(by_fold) if other != fold for row in rows], freedom=0.4, fewest=2)
        for fold in range(FOLDS + 1)
    )
    targets, endings = [], []
    for one, reading in zip(coded, readings, strict=True):
        for operation in reading.operations:
            operation.done = without_fold[one.fold].odds(reading.surroundings(operation))
        reading.operations = [operation for operation in reading.operations if operation.done >= LEAST_DONE_ODDS]
        for operation in reading.operations:
            codes = _codes_of(operation, one.report)
            if right := [target for code in codes for target in reading.weights.targets_of(code)]:
                listed, evidence = reading.target_evidence(operation, right)
                targets.append((evidence, np.isin(listed, right)))
            for code in (code for code in codes[:1] if right and len(code) == AXIS_COUNT):
                options, evidence = reading.ending_evidence(operation, code[:TARGET_LENGTH])
                endings.append((evidence, np.isin(options, codes)))
    for_target, for_ending = _choices(targets), _choices(endings)
    for reading in readings:
        reading.model = replace(reading.model, for_target=for_target, for_ending=for_ending)
    return replace(model, done=done, for_target=for_target, for_ending=for_ending)


def _codes_of(operation: Operation, report: TeachingDocument) -> list[str]:
    """The codes of the present mentions that hold its word."""
    present = (one for one in _procedures(report) if one.assertion is Assertion.PRESENT)
    start = operation.span.start
    return [one.code for one in present if one.code and any(first <= start < end for first, end in one.spans)]


def _is_done(operation: Operation, reading: Reading, report: TeachingDocument) -> tuple[bool, float]:
    """Not every repetition of an operation is labelled, so an unlabelled one teaches little."""
    required, codes = report.stay.procedures if report.stay else (), _codes_of(operation, report)
    if codes:
        return True, 1.0 if any(one.startswith(code) for one in required for code in codes) else _OPTIONAL_WEIGHT
    named = [target for code in required for target in reading.weights.targets_of(code)]
    return False, _OPTIONAL_WEIGHT if named and operation.targets[named].max() > -1 else 1.0


def _choices(choices: Sequence[tuple[Array, Array]]) -> Array:
    """A conditional logit. No evidence may count against."""
    width = max(len(right) for _, right in choices)
    inputs = np.zeros((len(choices), width, choices[0][0].shape[1]), np.float32)
    listed, right = np.full((2, len(choices), width), -np.inf)
    for row, (evidence, own) in enumerate(choices):
        inputs[row, : len(own)], listed[row, : len(own)], right[row, np.flatnonzero(own)] = evidence, 0, 0
    start = np.full(inputs.shape[2], _LIKELY_WORTH)

    def loss(weights: Array) -> tuple[float, Array]:
        scores = inputs @ weights.astype(np.float32)
        of_all, of_right = (logsumexp(scores + mask, axis=1, keepdims=True) for mask in (listed, right))
        errors = np.exp(scores + listed - of_all) - np.exp(scores + right - of_right)
        penalty = 5 * (weights - start)
        return (of_all - of_right).sum() + penalty @ (weights - start) / 2, np.tensordot(errors, inputs, 2) + penalty

    fitted: Array = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(start)).x
    return fitted


def samples(coded: Coded, reading: Reading) -> list[Sample]:
    by_code, stay = candidates(reading), coded.report.stay
    labels = (_is_signed(code, stay) for code in by_code) if stay else ()
    described = zip(describe(reading, by_code), labels, strict=False)
    return [Sample(features, label, weight * coded.weight) for features, (label, weight) in described]


def _is_signed(code: str, stay: CodedStay) -> tuple[bool, float]:
    """A coder completes a prefix, and signs it."""
    if any(one.startswith(code) for one in stay.procedures):
        return True, 1.0
    return (True, _OPTIONAL_WEIGHT) if code.startswith(stay.optional) else (False, 1.0)


def fit_trees(taught: Iterable[Sample]) -> str:
    features, labels, weights = zip(*taught, strict=True)
    names = sorted(features[0])
    rows = np.array([[own[name] for name in names] for own in features], np.float32)
    data = lightgbm.Dataset(rows, np.array(labels), weight=np.array(weights), feature_name=names)
    monotone = {"monotone_constraints": [(name in _FOR) - (name in _AGAINST) for name in names]}
    return lightgbm.train(_PARAMETERS | monotone, data, _TREES).model_to_string().partition("end of trees")[0]
