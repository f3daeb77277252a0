"""Document rankers and their fusion, after Almagro et al. (2020), as they serve."""

from codalta.ranking.documents.model import FUSIONS, RANKERS, DischargeModel

__all__ = ["FUSIONS", "RANKERS", "DischargeModel"]
