"""Fits a DischargeModel to coded reports.

The ensemble's members first rank reports that they were not fitted on. Those votes choose the members and the fusion,
and the chosen members are then fitted on every report.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from codalta.coder import Coder
from codalta.codes import Device, Kind
from codalta.corpus import LabelledDocument
from codalta.errors import InputError
from codalta.files.arrays import Array, join
from codalta.mentions.keyphrases import BASES, KnowledgeBase
from codalta.mentions.mention import RankedCode
from codalta.pack import Pack, fingerprint
from codalta.ranking.documents import FUSIONS, RANKERS, DischargeModel
from codalta.ranking.documents.rankers import Terms
from codalta.ranking.documents.shortlist import ANCHORS, Ensemble
from codalta.text.document import Document
from codalta.training.decision.adapting import Adaptation
from codalta.training.discharges.corpus import MIN_PATIENTS, Corpus, Readers, read_corpus
from codalta.training.discharges.fusions import HeldOut, calibrate, choose_members, fit_fusion, merit
from codalta.training.discharges.keyphrases import Affinity, Sections, choose_sections, fit_sections, keep_sections
from codalta.training.discharges.rankers import NEED_TORCH, fit_ranker
from codalta.training.discharges.splits import patient_numbers, validation_rounds

Base = Callable[[Sequence[Document]], Sequence[Sequence[RankedCode]]]
Progress = Callable[[str], None]

_FEWEST_PATIENTS = 20
_REPORTS_AT_ONCE = 64


@dataclass(frozen=True, kw_only=True, slots=True)
class HistoryOptions:
    # The rankers to try. Validation chooses among them.
    rankers: tuple[str, ...] = ("svm", "gboost")
    min_patients: int = MIN_PATIENTS

    def __post_init__(self) -> None:
        if unknown := [name for name in self.rankers if name not in RANKERS]:
            raise InputError(f"no ranker is called {unknown[0]}; there are {', '.join(RANKERS)}")
        if set(self.rankers) & set(NEED_TORCH) and find_spec("torch") is None:
            raise InputError(f"{' and '.join(NEED_TORCH)} need torch: pip install 'codalta[train]'")


@dataclass(frozen=True, kw_only=True, slots=True)
class Validation:
    """What the choices were made on. `quality` is the MAP of diagnoses and of procedures, by member and by fusion."""

    reports: int
    sections: Mapping[Kind, tuple[str, ...]]
    quality: Mapping[str, tuple[float, float]]


@dataclass(frozen=True, kw_only=True, slots=True)
class Study:
    """The reports, with every member's votes on those that it was not fitted on."""

    corpus: Corpus
    affinity: Affinity
    sections: Sections
    held_out: HeldOut

    def ensemble(self, rankers: Iterable[str], progress: Progress) -> Ensemble:
        """Fitted on every report."""
        return _fit_ensemble(self.corpus, fit_sections(self.corpus, self.sections, self.affinity), rankers, progress)


def fit_history(
    documents: Sequence[LabelledDocument],
    readers: Readers,
    base: Base,
    options: HistoryOptions,
    progress: Progress = lambda step: None,
) -> tuple[DischargeModel, Validation]:
    """`base` is the pack's other layers. They are slow, and are run on the validation reports only."""
    study = study_history(documents, readers, base, options, progress)
    held_out = study.held_out
    progress("Choosing the fusion and its members")
    fusions = [choose_members(name, held_out) for name in FUSIONS]
    best = max(fusions, key=lambda trial: merit(trial, held_out))
    progress("Fitting on every report")
    rankers = [held_out.members[member] for member in best.members[len(ANCHORS) :]]
    model = DischargeModel(
        ensemble=study.ensemble(rankers, progress),
        fusion_name=best.name,
        fusion=fit_fusion(best, held_out),
        calibration=calibrate(best, held_out),
        reports=len(documents),
    )
    members = {name: held_out.member_quality(member) for member, name in enumerate(held_out.members)}
    return model, Validation(
        reports=len(held_out.patients),
        sections={kind: tuple(BASES[base] for base in bases) for kind, bases in study.sections.items()},
        quality=members | {trial.name: trial.quality for trial in fusions},
    )


def study_history(
    documents: Sequence[LabelledDocument], readers: Readers, base: Base, options: HistoryOptions, progress: Progress
) -> Study:
    coded = patient_numbers([document for document in documents if document.labels])
    if (patients := len(np.unique(coded))) < _FEWEST_PATIENTS:
        raise InputError(f"learning needs coded reports of at least {_FEWEST_PATIENTS} patients; there are {patients}")
    progress(f"Reading {len(documents):,} reports")
    corpus = read_corpus(documents, readers, options.min_patients)
    rounds = validation_rounds(corpus.patients)
    if not all(any(len(found.phrase) for found in corpus.part(fitted).occurrences) for fitted, _ in rounds):
        raise InputError("the reports have too few words in common to learn from; check the text column")
    affinity = Affinity(corpus, readers.catalogue)
    progress("Choosing sections")
    sections, trials = choose_sections(corpus, rounds, affinity)

    def ensembles() -> Iterable[tuple[Ensemble, Array]]:
        for number, ((fitted, held), trial) in enumerate(zip(rounds, trials, strict=True), 1):
            progress(f"Validating, round {number} of {len(rounds)}")
            knowledge = keep_sections(corpus, trial, sections)
            yield _fit_ensemble(corpus.part(fitted), knowledge, options.rankers, progress), held

    held_out = _vote(ensembles(), documents, readers, base)
    if not held_out.right[held_out.votes.of_members(range(len(ANCHORS)))[0]].any():
        raise InputError("no phrase of the reports goes with their codes; check that texts and codes belong together")
    return Study(corpus=corpus, affinity=affinity, sections=sections, held_out=held_out)


def _fit_ensemble(corpus: Corpus, knowledge: KnowledgeBase, names: Iterable[str], progress: Progress) -> Ensemble:
    terms = Terms.of(corpus.occurrences, len(corpus.wordings))
    rankers = {}
    for name in names:
        progress(f"  {name}")
        rankers[name] = fit_ranker(name, terms, corpus.labels)
    return Ensemble(knowledge, rankers, corpus.frequencies)


def _vote(
    ensembles: Iterable[tuple[Ensemble, Array]], documents: Sequence[LabelledDocument], readers: Readers, base: Base
) -> HeldOut:
    """Each ensemble's votes on its held-out documents, which are given by number."""
    votes = []
    order: list[int] = []
    right: list[bool] = []
    has_evidence: list[bool] = []
    for ensemble, held in ensembles:
        order.extend(held)
        for start in range(0, len(held), _REPORTS_AT_ONCE):
            batch = [documents[report] for report in held[start : start + _REPORTS_AT_ONCE]]
            segmented = [readers.segment(document.text) for document in batch]
            shortlists = ensemble.shortlists(segmented, base(segmented), readers.negated)
            for document, shortlist in zip(batch, shortlists, strict=True):
                truth = {(label.kind, label.code) for label in document.labels}
                votes.append(shortlist.votes)
                right.extend(code in truth for code in shortlist.codes)
                has_evidence.extend(map(bool, shortlist.mentions))
    return HeldOut(
        members=ensemble.members,
        votes=join(votes),
        report=np.repeat(np.arange(len(votes)), [len(found.length) for found in votes]),
        right=np.array(right, bool),
        has_evidence=np.array(has_evidence, bool),
        patients=patient_numbers(documents)[order],
        expected=np.array([[len(documents[report].codes(kind)) for kind in Kind] for report in order]),
    )


def add_history(
    base: Pack,
    documents: Sequence[LabelledDocument],
    options: HistoryOptions,
    *,
    site: Path | None,
    device: Device,
    progress: Progress,
) -> tuple[Pack, Validation]:
    # The base knows its own training reports by heart, and the fusion would learn to trust it blindly.
    known = set(base.manifest.fitted_on)
    fresh = [document for document in documents if fingerprint(document.text) not in known]
    if len(fresh) < len(documents) / 2:
        raise InputError("the pack to build on was fitted on most of these reports; add --from-scratch")
    if left_out := len(documents) - len(fresh):
        progress(f"Leaving out {left_out:,} reports that the pack to build on was fitted on")
    coder = Coder(base, site, device)
    readers, adaptation = Readers.of(coder.segmenter, coder.rulebook), Adaptation(coder, fresh)
    history, validation = fit_history(fresh, readers, adaptation.rank, options, progress)
    progress("Adapting the decision")
    decision = adaptation.decision()
    fitted_on = tuple(sorted(known | {fingerprint(document.text) for document in fresh}))
    diagnoses, procedures = validation.quality[history.fusion_name]
    scores = {"history, on the reports that chose its members": {"D": {"MAP": diagnoses}, "P": {"MAP": procedures}}}
    manifest = replace(base.manifest, fitted_on=fitted_on, scores=scores)
    return replace(base, history=history, decision=decision, manifest=manifest), validation
