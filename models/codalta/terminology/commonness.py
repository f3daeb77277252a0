"""How often hospitals code each diagnosis, in coarse tiers. `training/commonness.py` fits the table."""

from bisect import bisect_left
from functools import cache
from pathlib import Path

from codalta.files.tables import read_table

TABLE = Path(__file__).with_name("data") / "commonness.tsv"
HIGHEST_TIER = 9


def tier(code: str) -> int:
    """Of a diagnosis with its dot. A prefix takes the highest tier under it."""
    codes, tiers = _table()
    return max(tiers[bisect_left(codes, code) : bisect_left(codes, code + "~")], default=0)


@cache
def _table() -> tuple[list[str], list[int]]:
    rows = read_table(TABLE, ("tier", "codes"))
    pairs = sorted((code, int(row["tier"])) for row in rows for code in row["codes"].split())
    return [code for code, _ in pairs], [tier for _, tier in pairs]
