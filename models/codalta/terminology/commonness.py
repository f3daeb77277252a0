"""How often hospitals code each diagnosis, and as the principal one. `training/commonness.py` fits the tables."""

from bisect import bisect_left
from functools import cache
from pathlib import Path

from codalta.files.tables import read_table

TABLE = Path(__file__).with_name("data") / "commonness.tsv"
PRINCIPAL_TABLE = TABLE.with_name("principal_shares.tsv")
HIGHEST_TIER = 9


def tier(code: str) -> int:
    """Of a diagnosis with its dot. A prefix takes the highest tier under it."""
    codes, tiers = _table()
    return max(tiers[bisect_left(codes, code) : bisect_left(codes, code + "~")], default=0)


def principal_share(code: str) -> float | None:
    """Of the stays that have a diagnosis, the share that it leads. None if even its category is too rare to say."""
    tiers = _tiers(PRINCIPAL_TABLE)
    tenths = tiers.get(code, tiers.get(code[:3]))
    return None if tenths is None else tenths / 10


@cache
def _table() -> tuple[list[str], list[int]]:
    pairs = sorted(_tiers(TABLE).items())
    return [code for code, _ in pairs], [tier for _, tier in pairs]


@cache
def _tiers(path: Path) -> dict[str, int]:
    return {code: int(row["tier"]) for row in read_table(path, ("tier", "codes")) for code in row["codes"].split()}
