import pytest

from codalta.codes import Kind, Span
from codalta.corpus import Label, LabelledDocument
from codalta.evaluation.codiesp import categories, only, score, write_predictions
from codalta.evaluation.mentions import calibration
from codalta.mentions.mention import Mention, RankedCode

D = Kind.DIAGNOSIS


def ranked(code, confidence, *spans):
    mentions = tuple(Mention(code=code, kind=D, spans=(Span(*span),), score=1, stage="lexicon") for span in spans)
    return RankedCode(code=code, kind=D, confidence=confidence, accepted=confidence > 0.5, mentions=mentions, stages=())


GOLD = {"I10": (20, 30), "J18.9": (50, 60), "R50.9": (80, 90), "E11.9": (100, 110)}
CORPUS = [
    LabelledDocument(id="a", text="", labels=tuple(Label(code=c, kind=D, spans=(Span(*s),)) for c, s in GOLD.items()))
]
PREDICTIONS = {
    "a": [
        ranked("I10", 0.95, (10, 40)),
        ranked("J18.1", 0.85, (50, 60)),
        ranked("R50.9", 0.75, (69, 90)),
        ranked("E11.9", 0.25, (100, 110)),
    ]
}


def test_scores_of_a_worked_example():
    scores = score(CORPUS, PREDICTIONS)
    assert scores["D"] == pytest.approx({"P": 2 / 3, "R": 2 / 4, "F1": 4 / 7, "MAP": (1 + 2 / 3 + 3 / 4) / 4})
    # Ten spare characters are allowed, and eleven are not.
    assert scores["X"] == pytest.approx({"P": 1 / 3, "R": 1 / 4, "F1": 2 / 7})


def test_views():
    assert score(CORPUS, PREDICTIONS, categories)["D"]["P"] == 1
    assert score(CORPUS, PREDICTIONS, only({"I10", "E11.9"}))["D"]["R"] == 1 / 2


def test_calibration_of_a_worked_example():
    expected = {"ECE": (0.05 + 0.85 + 0.25 + 0.75) / 4, "R@P90": 1 / 4, "R@P95": 1 / 4}
    assert calibration(CORPUS, PREDICTIONS, D) == pytest.approx(expected)


def test_files_hold_three_spans_a_code_at_most(tmp_path):
    write_predictions(tmp_path, {"a": [ranked("I10", 0.9, (0, 1), (2, 3), (4, 5), (6, 7)), ranked("R05", 0.1, (8, 9))]})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "D.tsv": "a\ti10\n",
        "D.ranked.tsv": "a\ti10\na\tr05\n",
        "P.tsv": "",
        "P.ranked.tsv": "",
        "X.tsv": "".join(f"a\t{span}\tDIAGNOSTICO\ti10\n" for span in ("0 1", "2 3", "4 5")),
    }
