"""Fits the assert and decide steps on the teaching corpus, and adapts them to a hospital's signed stays."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from codalta.assertion.model import ASSERTIONS, AssertionModel, Logits, blend_inputs
from codalta.coder import Coder
from codalta.codes import Assertion, Kind, Report
from codalta.corpus import CodedStay, LabelledDocument, LabelledMention, TeachingDocument
from codalta.episode.candidates import assertion_features, network_logits
from codalta.episode.case import Case
from codalta.episode.decision_model import DecisionModel, SigningModel
from codalta.episode.features import NEURAL, Describer, Key, standing
from codalta.episode.finding import Finding
from codalta.episode.signing import Signer, log_odds, offset_names
from codalta.mentions.mention import Linked, Mention
from codalta.pack import Pack, fingerprint
from codalta.training.options import Progress

_FOLDS = 4
_DOCUMENTS_AT_ONCE = 32
_FEWEST_OCCURRENCES = 3
# A code that a coder might add or not is true, but says less about what is signed.
_OPTIONAL_WEIGHT = 0.4
# Of a hospital's stays, the last so many adapt the decision: the network has to read each.
_MOST_STAYS = 2000
_PENALTY = 0.5
_ROUNDS = 400
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 16,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "lambda_l2": 10,
    "max_bin": 127,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}
# More of these can only speak for a code, or only against it. That keeps rare wording from being read backwards.
_FOR = ("confidence", "stated", "present_sum", "kin.last_present", "in.diagnoses", "term", "strength")
_AGAINST = ("said.absent", "said.planned", "said.none", "kin.last_absent", "against.longer")


@dataclass(frozen=True, kw_only=True, slots=True)
class Read:
    """A teaching document as far as the steps before the assertion take it."""

    taught: TeachingDocument
    case: Case
    terms: Sequence[Mention]
    lexical: Linked
    # None where the pack's network learned the document, and so knows it too well.
    fused: Linked | None
    features: Sequence[Sequence[str]]


class _Label(NamedTuple):
    """Whether a coder signs anything of the code's category, and the code itself; and how much that counts."""

    condition: bool
    code: bool
    weight: float = 1.0


_Sample = tuple[Mapping[str, float], _Label]


def fit_decision(pack: Pack, documents: Sequence[TeachingDocument], progress: Progress) -> DecisionModel:
    """`pack` has not learned the held documents. Its own corpus teaches the assertion's regression only."""
    untrained = DecisionModel(assertion=AssertionModel(features=(), weights=np.zeros((1, 1), np.float32)))
    coder = Coder(replace(pack, decision=untrained))
    lexicon = Coder(replace(pack, decision=untrained), method="lexicon")
    return fit_read(coder, list(read_all(coder, lexicon, documents, progress)), progress)


def read_all(coder: Coder, lexicon: Coder, documents: Sequence[TeachingDocument], progress: Progress) -> Iterator[Read]:
    learned = set(coder.pack.manifest.fitted_on)
    for start in range(0, len(documents), _DOCUMENTS_AT_ONCE):
        batch = documents[start : start + _DOCUMENTS_AT_ONCE]
        texts = [coder.segmenter.segment(taught.text) for taught in batch]
        terms = [coder.vocabulary.find(text) for text in texts]
        is_new = [fingerprint(taught.text) not in learned for taught in batch]
        is_unseen = [new and taught.held for new, taught in zip(is_new, batch, strict=True)]
        fused = iter(coder.link(list(compress(texts, is_unseen)), list(compress(terms, is_unseen))))
        for taught, text, own, new, unseen in zip(batch, texts, terms, is_new, is_unseen, strict=True):
            case = coder.rulebook.case(Report(text=taught.text), text)
            yield Read(
                taught=taught,
                case=case,
                terms=own if new else (),
                lexical=lexicon.link([text], [own])[0] if new else Linked(),
                fused=next(fused) if unseen else None,
                features=[_features(case, mention) for mention in taught.mentions],
            )
        progress("Reading the teaching corpus", start + len(batch), len(documents))


def _features(case: Case, mention: LabelledMention) -> list[str]:
    code = mention.vague_code or mention.wrong_code or mention.code or ""
    return assertion_features(case, mention.spans, code, mention.kind, case.context(mention.spans, mention.kind))


def fit_read(coder: Coder, read: Sequence[Read], progress: Progress) -> DecisionModel:
    """Each document is judged by a regression that did not learn it. The trees are fitted twice: the second time on
    the codes that result when the first trees screen the mentions."""
    folds = [read[fold::_FOLDS] for fold in range(_FOLDS)]
    regressions = [_fit_regression([one for other in folds if other is not fold for one in other]) for fold in folds]
    blend = _fit_blend(folds, regressions)
    model = DecisionModel(assertion=replace(_fit_regression(read), blend=blend))
    for turn in range(2):
        plain: list[_Sample] = []
        neural: list[_Sample] = []
        for fold, regression in zip(folds, regressions, strict=True):
            coder.decision = replace(model, assertion=replace(regression, blend=blend))
            for one in fold:
                plain += _samples(coder, one, one.lexical)
                if one.fused:
                    neural += _samples(coder, one, one.fused)
                    # As a pack whose network has no assertion head would give it.
                    plain += _samples(coder, one, replace(one.fused, assertions=None)) if turn else []
        model = replace(model, plain=_fit_trees(plain, NEURAL), with_network=_fit_trees(neural, ()))
        progress("Fitting the decision", turn + 1, 2)
    return model


def _fit_regression(read: Sequence[Read]) -> AssertionModel:
    names, inputs = _indicators([features for one in read for features in one.features])
    weights = _regress(inputs, [mention for one in read for mention in one.taught.mentions], 0.4)
    return AssertionModel(features=names, weights=weights)


def _fit_blend(folds: Sequence[Sequence[Read]], regressions: Sequence[AssertionModel]) -> Logits | None:
    inputs: list[Logits] = []
    mentions: list[LabelledMention] = []
    for fold, regression in zip(folds, regressions, strict=True):
        for one in fold:
            if one.fused and one.fused.assertions and one.features:
                places = [mention.spans for mention in one.taught.mentions]
                network = network_logits(one.case, places, one.fused.assertions)
                inputs.append(blend_inputs(regression.logits(one.features), network))
                mentions += one.taught.mentions
    return _regress(np.vstack(inputs), mentions, 0.1) if inputs else None


def _regress(inputs: Any, mentions: Sequence[LabelledMention], freedom: float) -> Logits:
    """Weights, with the intercept as their last row, for the assertions and for `arose`."""
    weights = np.zeros((inputs.shape[1] + 1, len(ASSERTIONS) + 1), np.float32)
    weights[-1] = -20
    said = [ASSERTIONS.index(mention.assertion) for mention in mentions]
    fitted = LogisticRegression(C=freedom, max_iter=400, tol=1e-3).fit(inputs, said)
    weights[:, fitted.classes_] = np.vstack([fitted.coef_.T, fitted.intercept_])
    fitted = LogisticRegression(C=freedom, max_iter=400, tol=1e-3).fit(inputs, [one.arose for one in mentions])
    weights[:, -1] = np.append(fitted.coef_, fitted.intercept_)
    return weights


def _samples(coder: Coder, read: Read, linked: Linked) -> Iterator[_Sample]:
    signer = Signer(read.case, coder.decision, with_network=linked.assertions is not None)
    findings = coder.findings(read.case, read.terms, linked, signer)
    by_code, describer = standing(findings), Describer(findings, read.case)
    for key, own in by_code.items():
        stay = read.taught.stay
        label = _in_stay(key, stay) if stay else _in_mentions(own, read)
        if label:
            yield describer.describe(own), label


def _in_stay(key: Key, stay: CodedStay) -> _Label:
    """A coder completes a procedure's prefix, and signs it."""
    code, kind = key
    required = stay.diagnoses if kind is Kind.DIAGNOSIS else stay.procedures
    if code in required or (kind is Kind.PROCEDURE and any(one.startswith(code) for one in required)):
        return _Label(condition=True, code=True)
    if code.startswith(stay.never):
        return _Label(condition=False, code=False)
    if code.startswith(stay.optional) or (kind is Kind.PROCEDURE and any(o.startswith(code) for o in stay.optional)):
        return _Label(condition=True, code=True, weight=_OPTIONAL_WEIGHT)
    return _Label(condition=any(one[:3] == code[:3] for one in required), code=False)


def _in_mentions(own: Sequence[Finding], read: Read) -> _Label | None:
    """In a case only some mentions are labelled, so a code that no label touches teaches nothing."""
    code, kind, catalogue = own[0].code, own[0].kind, read.case.catalogue
    labelled = [one for one in read.taught.mentions if one.kind is kind]
    if kin := [one for one in labelled if code[:3] in ((one.code or "")[:3], (one.vague_code or "")[:3])]:
        present = [one for one in kin if one.assertion is Assertion.PRESENT and not one.overturned]
        if present and kind is Kind.DIAGNOSIS and code[0] == "R":
            return None  # Whether a coder would sign a symptom is not labelled there.
        exact = {catalogue.carry_forward(one.code or one.vague_code or "", kind) for one in present}
        return _Label(condition=bool(present), code=code in exact)
    is_derived = any(finding.code != finding.source.code or finding.source.confidence is None for finding in own)
    is_touched = any(_overlap(one, finding) for one in labelled for finding in own)
    return _Label(condition=False, code=False) if is_touched and not is_derived else None


def _fit_trees(samples: Sequence[_Sample], left_out: Sequence[str]) -> SigningModel | None:
    if not samples:
        return None
    names = sorted({name for features, _ in samples for name in features} - set(left_out))
    rows = np.array([[features.get(name, np.nan) for name in names] for features, _ in samples], np.float32)
    condition, code, weights = np.array([label for _, label in samples]).T
    monotone = {"monotone_constraints": [(name in _FOR) - (name in _AGAINST) for name in names]}

    def fit(signed: NDArray[Any], chosen: NDArray[np.bool_], rounds: int) -> str:
        data = lightgbm.Dataset(rows[chosen], signed[chosen], weight=weights[chosen], feature_name=names)
        return lightgbm.train(_PARAMETERS | monotone, data, rounds).model_to_string()

    return SigningModel(
        condition_trees=fit(condition, weights > 0, _ROUNDS), code_trees=fit(code, condition > 0, _ROUNDS // 2)
    )


def _overlap(mention: LabelledMention, finding: Finding) -> bool:
    return any(a < d and c < b for a, b in mention.spans for c, d in finding.spans)


def adapt(coder: Coder, signed: Sequence[LabelledDocument]) -> DecisionModel:
    """The coder's decision, moved towards a hospital's signed stays: each code's log odds get an offset.

    A code that the hospital's coders keep rejecting falls below the threshold, and one that they keep taking from
    review rises above it.
    """
    taught = {label.kind for document in signed for label in document.labels}
    stays = [document for document in signed if document.labels][-_MOST_STAYS:]
    odds, outcomes, names = [], [], []
    for start in range(0, len(stays), _DOCUMENTS_AT_ONCE):
        batch = stays[start : start + _DOCUMENTS_AT_ONCE]
        for stay, coding in zip(batch, coder.code_batch([Report(text=one.text) for one in batch]), strict=True):
            for code in (code for code in coding.codes if code.confidence and code.kind in taught):
                given = {coder.catalogue.carry_forward(one, code.kind) or one for one in stay.codes(code.kind)}
                odds.append(log_odds(code.confidence))
                outcomes.append(any(one.startswith(code.code) for one in given))
                names.append(offset_names(code.code, code.kind))
    return replace(coder.decision, offsets=_offsets(np.array(odds), np.array(outcomes), names))


def _offsets(odds: NDArray[Any], signed: NDArray[Any], names: Sequence[Sequence[str]]) -> dict[str, float]:
    """A logistic regression on top of the given odds. Its penalty keeps a code of few stays near where it was."""
    known, inputs = _indicators(names)
    if not known:
        return {}

    def loss(offsets: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        moved = odds + inputs @ offsets
        cost = np.sum(np.logaddexp(0, moved) - signed * moved) + _PENALTY * offsets @ offsets / 2
        return float(cost), inputs.T @ (expit(moved) - signed) + _PENALTY * offsets

    fitted = minimize(loss, np.zeros(len(known)), jac=True, method="L-BFGS-B").x
    return dict(zip(known, fitted.round(3).tolist(), strict=True))


def _indicators(rows: Sequence[Iterable[str]]) -> tuple[list[str], csr_array]:
    """The names that occur often enough, and a matrix that says which of them each row has."""
    counts = Counter(name for row in rows for name in set(row))
    names = sorted(name for name, count in counts.items() if count >= _FEWEST_OCCURRENCES)
    columns = {name: column for column, name in enumerate(names)}
    known = [sorted({columns[name] for name in row if name in columns}) for row in rows]
    cells = np.array([column for row in known for column in row], np.int32)
    starts = np.cumsum([0, *map(len, known)], dtype=np.int32)
    return names, csr_array((np.ones(len(cells)), cells, starts), (len(rows), len(names)))
