"""Measures `codalta audit` on labelled reports, in each of which one true code is removed and one false code planted.

    python -m benchmarks.audit models/corpus/reports/test

Each report is spoilt once for each kind of plant that it allows. The plants are chosen from the labels and the
catalogue, never from what the product finds.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from codalta.audit import Auditor, Fault, categories_in_use
from codalta.audit.support import WEIGHTS, Reading
from codalta.coder import Coder
from codalta.codes import Assertion, Kind, Report
from codalta.corpus import CodedStay, Label, LabelledDocument, TeachingDocument, read_reports
from codalta.pack import fingerprint
from codalta.terminology.attributes import Side
from codalta.terminology.catalogue import Catalogue
from codalta_worker.cli.scores import print_table

_DENIED = (Assertion.ABSENT, Assertion.RELATIVE)
_BATCH = 16


class Trial(NamedTuple):
    kind: str
    removed: Label
    planted: Label
    record: LabelledDocument


def trials(report: TeachingDocument, common: Sequence[Label], catalogue: Catalogue, seed: int) -> Iterator[Trial]:
    """A wrong sibling or side takes the true code's place, as in a real miscoding, so that is the code removed."""
    stay, chance = report.stay, random.Random(f"{seed} {report.id}")
    assert stay
    true = _labels(stay)
    named = {one.code[:3] for one in (*true, *report.mentions) if one.code}

    def is_false(label: Label) -> bool:
        return (
            label not in true
            and not label.code.startswith(stay.optional)
            and catalogue.is_final(label.code, label.kind)
        )

    denied = [
        Label(code=catalogue.carry_forward(one.code, one.kind) or one.code, kind=one.kind)
        for one in report.mentions
        if one.code and one.assertion in _DENIED and one.code.startswith(stay.never)
    ]
    pools: dict[str, list[tuple[Label | None, list[Label]]]] = {
        "Never mentioned": [(None, [one for one in common if one.code[:3] not in named])],
        "Negated or a relative's": [(None, denied)],
        "Wrong sibling": [(one, _siblings(one, catalogue)) for one in true],
        "Wrong side": [(one, _other_side(one, catalogue)) for one in true],
    }
    for kind, pool in pools.items():
        if choices := [(old, false) for old, labels in pool if (false := list(filter(is_false, labels)))]:
            old, false = chance.choice(choices)
            removed, planted = old or chance.choice(true), chance.choice(false)
            labels = (*(one for one in true if one != removed), planted)
            principal = stay.principal if removed.code != stay.principal else planted.code if old else None
            record = LabelledDocument(id=report.id, text=report.text, labels=labels, principal=principal)
            yield Trial(kind, removed, planted, record)


def _labels(stay: CodedStay) -> list[Label]:
    diagnoses = [Label(code=code, kind=Kind.DIAGNOSIS) for code in stay.diagnoses]
    return diagnoses + [Label(code=code, kind=Kind.PROCEDURE) for code in dict.fromkeys(stay.procedures)]


def _siblings(label: Label, catalogue: Catalogue) -> list[Label]:
    """Those that differ in one character and claim something that the true code does not: a vaguer one is not false."""

    def claims(code: str) -> frozenset[str]:
        return catalogue.attributes(code, label.kind).claims

    near = (
        code
        for code in catalogue.finals(label.code[:3], label.kind)
        if len(code) == len(label.code) and sum(map(str.__ne__, code, label.code)) == 1
    )
    return [Label(code=code, kind=label.kind) for code in near if not claims(code) <= claims(label.code)]


def _other_side(label: Label, catalogue: Catalogue) -> list[Label]:
    sides = {Side.LEFT.value, Side.RIGHT.value}
    own = catalogue.attributes(label.code, label.kind).claims
    return [
        one for one in _siblings(label, catalogue) if catalogue.attributes(one.code, one.kind).claims ^ own == sides
    ]


def score(trial: Trial, stay: CodedStay, reading: Reading, auditor: Auditor, in_use: set[str]) -> Counter[str]:
    """A finding about the removed or the planted code is no false alarm. Any other is, but for an optional code."""
    tally = Counter(trials=1)
    found = set()
    for one in auditor.audit(trial.record, reading, in_use):
        if one.fault is Fault.OMITTED and one.code == trial.removed.code:
            found.add("omission")
        elif one.fault is Fault.UNSUPPORTED and one.code == trial.planted.code:
            found.add("plant")
        elif one.fault is Fault.OMITTED and one.code.startswith(stay.optional):
            tally["optional"] += 1
        elif one.fault is not Fault.EDIT or trial.planted.code not in (one.code, one.why.code):
            tally.update(("false", one.fault))
    return tally + Counter(found)


def fit(examples: Sequence[tuple[Trial, Reading]], auditor: Auditor) -> None:
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression

    challenges = [
        (one.features, code == trial.planted.code)
        for trial, reading in examples
        for (code, _), one in auditor.challenges(trial.record, reading).items()
    ]
    features, planted = zip(*challenges, strict=True)
    vectors = DictVectorizer(sparse=False)
    model = LogisticRegression(fit_intercept=False, max_iter=1000).fit(vectors.fit_transform(features), planted)
    rows = (f"{name}\t{weight:.2f}\n" for name, weight in zip(vectors.feature_names_, model.coef_[0], strict=True))
    heading = "# The log odds that a recorded code is wrong. Written by `python -m benchmarks.audit --fit`.\n"
    WEIGHTS.write_text(f"{heading}feature\tweight\n{''.join(rows)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="labelled reports, as in models/corpus/reports")
    parser.add_argument("--names", default="", help="use only the reports whose names start so")
    parser.add_argument("--pack", type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="how many times each report is spoilt in each way")
    parser.add_argument("--fit", action="store_true", help="write the audit's weights, in place of measuring")
    arguments = parser.parse_args()
    coder = Coder.load(arguments.pack)
    reports = [one for one in read_reports(arguments.folder) if one.id.startswith(arguments.names)]
    learned = set(coder.pack.manifest.fitted_on)
    reports = [one for one in reports if fingerprint(one.text) not in learned]
    if not reports:
        parser.error("it needs reports that the pack was not fitted on")
    auditor = Auditor(coder)
    # With repeats, so that a code is planted as often as it is true elsewhere.
    common = [label for one in reports if one.stay for label in _labels(one.stay)]
    in_use = categories_in_use(common, coder.rulebook)
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    examples = []
    for start in range(0, len(reports), _BATCH):
        batch = reports[start : start + _BATCH]
        for report, reading in zip(batch, auditor.read([Report(text=one.text) for one in batch]), strict=True):
            assert report.stay
            for trial in (
                one for seed in range(arguments.rounds) for one in trials(report, common, coder.catalogue, seed)
            ):
                if arguments.fit:
                    examples.append((trial, reading))
                else:
                    tallies[trial.kind] += score(trial, report.stay, reading, auditor, in_use)
    if arguments.fit:
        fit(examples, auditor)
        return
    tallies["All"] = sum(tallies.values(), Counter())
    rows = [
        (
            kind,
            str(own["trials"]),
            *(f"{own[name] / own['trials']:.1%}" for name in ("omission", "plant")),
            *(f"{own[name] / own['trials']:.2f}" for name in ("false", "optional")),
        )
        for kind, own in tallies.items()
    ]
    print_table((f"{len(reports)} reports", "Trials", "Omissions", "Plants", "False alarms", "Optional"), rows)
    whole = tallies["All"]
    print("False alarms an episode:", ", ".join(f"{whole[one] / whole['trials']:.2f} {one}" for one in Fault))


if __name__ == "__main__":
    main()
