"""The model that coded discharges teach: an ensemble of rankers and its fusion, after Almagro et al. (2020)."""

import heapq
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from codalta.codes import Kind
from codalta.files.arrays import from_bytes, to_bytes
from codalta.mentions.keyphrases import KnowledgeBase
from codalta.mentions.mention import RankedCode
from codalta.ranking.documents.fusion import FUSIONS, Calibration, VoteFusion
from codalta.ranking.documents.rankers import RANKERS
from codalta.ranking.documents.shortlist import BASE, UNRANKED, Ensemble, Negation, ReportShortlist
from codalta.text.document import Document

__all__ = ["FUSIONS", "RANKERS", "DischargeModel"]

# Tells the coding rules that a confidence was calibrated on the hospital's own final codes.
STAGE = "history"


@dataclass(frozen=True, kw_only=True, slots=True)
class DischargeModel:
    ensemble: Ensemble
    fusion_name: str
    fusion: VoteFusion
    calibration: Calibration
    reports: int

    @property
    def keyphrases(self) -> KnowledgeBase:
        return self.ensemble.keyphrases

    @property
    def frequencies(self) -> dict[tuple[Kind, str], int]:
        """How many training reports carry each code."""
        return dict(zip(self.keyphrases.codes, map(int, self.ensemble.frequencies), strict=True))

    def rank(
        self, documents: Sequence[Document], base: Sequence[Sequence[RankedCode]], negated: Negation
    ) -> list[tuple[RankedCode, ...]]:
        """Each document's codes, best first. `base` is what the pack's other layers found in it."""
        shortlists = self.ensemble.shortlists(documents, base, negated)
        rankings = []
        for shortlist, given in zip(shortlists, base, strict=True):
            # Discharges that were exported without procedures teach nothing about them, so the base's are kept.
            untaught = (found for found in given if found.kind not in self.ensemble.kinds)
            merged = heapq.merge(self._rank(shortlist, given), untaught, key=lambda found: -found.confidence)
            rankings.append(tuple(merged))
        return rankings

    def _rank(self, shortlist: ReportShortlist, base: Sequence[RankedCode]) -> tuple[RankedCode, ...]:
        if not shortlist.codes:
            return ()
        scores = self.fusion.score(shortlist.votes)
        confidences = self.calibration.probability(scores)
        base_stages = {(found.kind, found.code): found.stages for found in base}
        ranked = []
        for row in np.argsort(-scores, kind="stable").tolist():
            kind, code = shortlist.codes[row]
            voted = zip(self.ensemble.members, shortlist.votes.positions[row].tolist(), strict=True)
            own_stages = (member for member, position in voted if position < UNRANKED and member != BASE)
            ranked.append(
                RankedCode(
                    code=code,
                    kind=kind,
                    confidence=float(confidences[row]),
                    accepted=bool(shortlist.mentions[row]) and bool(confidences[row] >= self.calibration.threshold),
                    mentions=shortlist.mentions[row],
                    stages=tuple(dict.fromkeys((*base_stages.get((kind, code), ()), *own_stages, STAGE))),
                )
            )
        return tuple(ranked)

    def to_files(self) -> dict[str, bytes]:
        index = {
            "rankers": list(self.ensemble.rankers),
            "fusion": self.fusion_name,
            "reports": self.reports,
            "frequencies": self.ensemble.frequencies.astype(int).tolist(),
        }
        parts: dict[str, Any] = {**self.ensemble.rankers, "fusion": self.fusion, "calibration": self.calibration}
        arrays = {f"{name}.npz": to_bytes(part) for name, part in parts.items()}
        return {"history.json": json.dumps(index).encode(), **self.keyphrases.to_files(), **arrays}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        index = json.loads(files["history.json"])
        rankers = {name: from_bytes(RANKERS[name], files[f"{name}.npz"]) for name in index["rankers"]}
        return cls(
            ensemble=Ensemble(KnowledgeBase.from_files(files), rankers, np.array(index["frequencies"])),
            fusion_name=index["fusion"],
            fusion=from_bytes(FUSIONS[index["fusion"]], files["fusion.npz"]),
            calibration=from_bytes(Calibration, files["calibration.npz"]),
            reports=index["reports"],
        )
