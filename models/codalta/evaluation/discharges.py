"""Scores a pack on a hospital's own coded discharges, and shows the results as an HTML page."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

import jinja2

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.evaluation import ranking
from codalta.files.tables import read_table

Figures = dict[str, float]
_List = tuple[Sequence[str], frozenset[str]]

CUTOFFS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20)
_METRICS = {
    "P": ranking.precision_at,
    "R": ranking.recall_at,
    "F": ranking.f_at,
    "nDCG": ranking.ndcg_at,
    "S": ranking.similarity_at,
}
_SUGGESTIONS = 10
_BASELINE_DEPTH = 1000
_CODES_NAMED = 15
_FREQUENCY_RANGES = {0: "0", 1: "1", 2: "2-5", 6: "6-15", 16: "16-42", 43: "43-110", 111: "111-278", 279: "279 or more"}
_SUBSET_PERCENTS = (5, 4, 3, 2, 1)
_CHAPTERS = list(read_table(Path(__file__).with_name("chapters.tsv"), ("kind", "first", "name")))


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    """One report, with the pack's ranking and its final decisions."""

    document: LabelledDocument
    ranked: Mapping[Kind, Sequence[str]]
    proposed: Mapping[Kind, frozenset[str]]
    to_review: Mapping[Kind, frozenset[str]]
    principal: str | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Subgroup:
    """The results for a group of codes. Precision, recall and F1 are of the proposed ones."""

    true: int
    proposed: int
    right: int
    precision: float | None
    recall: float | None
    f1: float | None
    # Shares of the true ones: those proposed or sent to review, and those among the first ten suggestions.
    shown: float | None
    in_top_10: float | None

    @property
    def errors(self) -> int:
        return self.true + self.proposed - 2 * self.right


@dataclass(frozen=True, kw_only=True, slots=True)
class Subset:
    codes: int
    reports: int
    figures: Figures


@dataclass(frozen=True, kw_only=True, slots=True)
class KindResults:
    # Those with a true code of the kind. Ranking metrics are means over them.
    reports: int
    ranking: Figures
    most_frequent: Figures
    overall: Subgroup
    by_frequency: dict[str, Subgroup]
    by_chapter: dict[str, Subgroup]
    # The codes that were most often missed or wrongly proposed.
    most_errors: dict[str, Subgroup]
    frequent_subsets: dict[str, Subset]


@dataclass(frozen=True, kw_only=True, slots=True)
class Principal:
    """Of the reports whose coders named a principal diagnosis, how many got one, and how many agree."""

    reports: int
    named: int
    same_code: int
    same_category: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Results:
    pack: str
    reports: int
    # Where the codes' frequencies were counted: in the "training" reports, or else in the "evaluated" ones.
    frequencies_from: str
    kinds: dict[Kind, KindResults]
    principal: Principal | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Frequencies:
    reports: int
    with_code: Mapping[tuple[Kind, str], int]


def evaluate(pack: str, outcomes: Sequence[Outcome], training: Frequencies | None = None) -> Results:
    counted = Counter((kind, code) for found in outcomes for kind in Kind for code in found.document.codes(kind))
    frequencies = training or Frequencies(reports=len(outcomes), with_code=counted)
    return Results(
        pack=pack,
        reports=len(outcomes),
        frequencies_from="training" if training else "evaluated",
        kinds={kind: _kind_results(outcomes, kind, frequencies) for kind in Kind if any(k is kind for k, _ in counted)},
        principal=_principal(outcomes),
    )


def ranking_figures(lists: Sequence[_List], cutoffs: Sequence[int] = CUTOFFS) -> Figures:
    """Means over the lists that have a true code."""
    lists = [(ranked, truth) for ranked, truth in lists if truth]
    figures = {"MAP": fmean(ranking.average_precision(*pair) for pair in lists)}
    return figures | {
        f"{name}@{k}": fmean(metric(*pair, k) for pair in lists) for name, metric in _METRICS.items() for k in cutoffs
    }


def _kind_results(outcomes: Sequence[Outcome], kind: Kind, frequencies: Frequencies) -> KindResults:
    counts = Counter({code: count for (own, code), count in frequencies.with_code.items() if own is kind})
    lists = [(found.ranked[kind], found.document.codes(kind)) for found in outcomes]
    commonest = sorted(counts, key=lambda code: (-counts[code], code))[:_BASELINE_DEPTH]

    def frequency_range(code: str) -> str:
        return _FREQUENCY_RANGES[max(floor for floor in _FREQUENCY_RANGES if floor <= counts[code])]

    by_frequency = _groups(outcomes, kind, frequency_range)
    subsets = {
        f"{percent}%": _subset(lists, {code for code in counts if 100 * counts[code] > percent * frequencies.reports})
        for percent in _SUBSET_PERCENTS
    }
    return KindResults(
        reports=sum(bool(truth) for _, truth in lists),
        ranking=ranking_figures(lists),
        most_frequent=ranking_figures([(commonest, truth) for _, truth in lists]),
        overall=_groups(outcomes, kind, lambda code: "")[""],
        by_frequency={name: by_frequency[name] for name in _FREQUENCY_RANGES.values() if name in by_frequency},
        by_chapter=_groups(outcomes, kind, lambda code: chapter(code, kind)),
        most_errors=_most_errors(_groups(outcomes, kind, lambda code: code)),
        frequent_subsets={name: subset for name, subset in subsets.items() if subset},
    )


def _most_errors(by_code: Mapping[str, Subgroup]) -> dict[str, Subgroup]:
    """Leaves out a code with a single error, which shows no pattern and could point to one patient."""
    repeated = [code for code, group in by_code.items() if group.errors > 1]
    return {code: by_code[code] for code in sorted(repeated, key=lambda code: -by_code[code].errors)[:_CODES_NAMED]}


def _groups(outcomes: Sequence[Outcome], kind: Kind, group_of: Callable[[str], str]) -> dict[str, Subgroup]:
    true, proposed, right, shown, suggested = (Counter[str]() for _ in range(5))
    for outcome in outcomes:
        truth = outcome.document.codes(kind)
        true.update(map(group_of, truth))
        proposed.update(map(group_of, outcome.proposed[kind]))
        right.update(map(group_of, truth & outcome.proposed[kind]))
        shown.update(map(group_of, truth & (outcome.proposed[kind] | outcome.to_review[kind])))
        suggested.update(map(group_of, truth.intersection(outcome.ranked[kind][:_SUGGESTIONS])))
    return {
        name: Subgroup(
            true=true[name],
            proposed=proposed[name],
            right=right[name],
            precision=_share(right[name], proposed[name]),
            recall=_share(right[name], true[name]),
            f1=_share(2 * right[name], true[name] + proposed[name]),
            shown=_share(shown[name], true[name]),
            in_top_10=_share(suggested[name], true[name]),
        )
        for name in sorted(true | proposed)
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _subset(lists: Sequence[_List], codes: set[str]) -> Subset | None:
    """The task cut down to these codes, and to the reports that have one, as in Duque et al."""
    kept = [([code for code in ranked if code in codes], truth & codes) for ranked, truth in lists if truth & codes]
    return Subset(codes=len(codes), reports=len(kept), figures=ranking_figures(kept, (1, 5, 10))) if kept else None


def _principal(outcomes: Sequence[Outcome]) -> Principal | None:
    pairs = [(true, found.principal or "") for found in outcomes if (true := found.document.principal)]
    if not pairs:
        return None
    return Principal(
        reports=len(pairs),
        named=sum(bool(given) for _, given in pairs),
        same_code=sum(true == given for true, given in pairs),
        same_category=sum(true[:3] == given[:3] for true, given in pairs),
    )


@cache
def chapter(code: str, kind: Kind) -> str:
    return next(row["name"] for row in reversed(_CHAPTERS) if row["kind"] == kind and row["first"] <= code)


def render_html(results: Results, against: Results | None, notices: Sequence[str]) -> str:
    """One page that needs no network, and holds no words of any report. `against` is another pack's results."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.0%}"
    environment.filters["figure"] = "{:.3f}".format
    environment.filters["count"] = "{:,}".format
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    return template.render(results=results, against=against, notices=notices, cutoffs=CUTOFFS)
