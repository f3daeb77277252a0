"""Document rankers and their fusion, after Almagro et al. (2020), as they serve."""

from codalta.ranking.documents.model import FUSIONS, RANKERS, HistoryModel

__all__ = ["FUSIONS", "RANKERS", "HistoryModel"]
