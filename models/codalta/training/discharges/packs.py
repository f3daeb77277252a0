"""A pack with a hospital's history on top."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codalta.coder import Coder
from codalta.codes import Device
from codalta.corpus import LabelledDocument
from codalta.errors import InputError
from codalta.mentions.mention import RankedCode
from codalta.pack import Pack, fingerprint
from codalta.text.document import Document
from codalta.training.discharges.corpus import Readers
from codalta.training.discharges.fit import Base, HistoryOptions, Progress, Validation, fit_history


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
    history, validation = fit_history(fresh, *readers_of(Coder(base, site, device)), options, progress)
    fitted_on = tuple(sorted(known | {fingerprint(document.text) for document in fresh}))
    diagnoses, procedures = validation.quality[history.fusion_name]
    scores = {"history, on the reports that chose its members": {"D": {"MAP": diagnoses}, "P": {"MAP": procedures}}}
    manifest = replace(base.manifest, fitted_on=fitted_on, scores=scores)
    return replace(base, history=history, manifest=manifest), validation


def readers_of(coder: Coder) -> tuple[Readers, Base]:
    """The coder's own ways of reading, so that training sees a report as serving will."""
    episode = coder.rulebook

    def base(documents: Sequence[Document]) -> list[tuple[RankedCode, ...]]:
        return coder.mentions.rank(documents, [episode.vocabulary.find(document) for document in documents])

    return Readers.of(coder.segmenter, episode), base
