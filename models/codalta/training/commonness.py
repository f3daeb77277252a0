"""Fit the tables of `terminology.commonness` from counts of inpatient diagnoses.

    python -m codalta.training.commonness COUNTS.tsv.gz [MORE.tsv.gz ...]

Each file is tab-separated, with the columns `code` and `total` or `count`. The first must cover the whole
classification, and count in `principal` the stays that each code leads. The others may list their commonest codes only.
"""

import csv
import gzip
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from codalta.codes import Kind
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.commonness import HIGHEST_TIER, PRINCIPAL_TABLE, TABLE

_RAREST_SHARE = 1e-6
_HEADER = """\
# Fitted by codalta.training.commonness on the inpatient counts that NOTICE credits. Tier 1 starts at one coded
# diagnosis in a million, and each tier at about three times the one before.
tier\tcodes
"""
_PRINCIPAL_HEADER = """\
# Fitted by codalta.training.commonness on the inpatient counts that NOTICE credits. A tier is the tenths of a code's
# stays in which it is the principal diagnosis. A code is listed only where it differs from its category.
tier\tcodes
"""
_FEWEST_STAYS = 30


def fit_tiers(sources: Sequence[Iterable[tuple[str, int]]], catalogue: Catalogue) -> dict[str, int]:
    """Each final code's tier, by its highest share in any source. Codes below tier 1 are left out.

    A partial source is scaled so that its codes together weigh what they weigh in the first.
    """
    whole, *partial = (_by_final_code(source, catalogue) for source in sources)
    total = sum(whole.values())
    shares = {code: count / total for code, count in whole.items()}
    for counts in partial:
        scale = sum(whole.get(code, 0) for code in counts) / total / sum(counts.values())
        shares |= {code: max(shares.get(code, 0), count * scale) for code, count in counts.items()}
    return {
        code: min(1 + int(2 * math.log10(share / _RAREST_SHARE)), HIGHEST_TIER)
        for code, share in shares.items()
        if share >= _RAREST_SHARE
    }


def fit_principal_tiers(
    totals: Iterable[tuple[str, int]], principals: Iterable[tuple[str, int]], catalogue: Catalogue
) -> dict[str, int]:
    """By category, and by final code where that differs, in tenths."""
    stays, leading = (_by_final_code(counts, catalogue) for counts in (totals, principals))
    for counts in (stays, leading):
        for code, count in list(counts.items()):
            counts[code[:3]] += count * (len(code) > 3)
    tiers = {code: round(10 * leading[code] / count) for code, count in stays.items() if count >= _FEWEST_STAYS}
    return {code: tier for code, tier in tiers.items() if len(code) == 3 or tier != tiers[code[:3]]}


def _by_final_code(counts: Iterable[tuple[str, int]], catalogue: Catalogue) -> dict[str, float]:
    """A code that has been subdivided, with no subdivision to stand for it, is shared out evenly."""
    carried: dict[str, float] = defaultdict(float)
    for code, count in counts:
        if current := catalogue.carry_forward(code, Kind.DIAGNOSIS):
            finals = catalogue.finals(current, Kind.DIAGNOSIS)
            for final in finals:
                carried[final] += count / len(finals)
    return carried


def _read_counts(path: Path, column: str = "total") -> list[tuple[str, int]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [(row["code"], int(row.get(column) or row["count"])) for row in csv.DictReader(lines, delimiter="\t")]


def _as_table(header: str, tiers: Mapping[str, int]) -> str:
    """A row for each tier and initial letter."""
    ordered = sorted(tiers, key=lambda code: (-tiers[code], code))
    rows = groupby(ordered, key=lambda code: (tiers[code], code[0]))
    return header + "".join(f"{tier}\t{' '.join(codes)}\n" for (tier, _), codes in rows)


if __name__ == "__main__":
    sources, in_force = [_read_counts(Path(name)) for name in sys.argv[1:]], Catalogue.load()
    TABLE.write_text(_as_table(_HEADER, fit_tiers(sources, in_force)), "utf-8")
    leads = fit_principal_tiers(sources[0], _read_counts(Path(sys.argv[1]), "principal"), in_force)
    PRINCIPAL_TABLE.write_text(_as_table(_PRINCIPAL_HEADER, leads), "utf-8")
