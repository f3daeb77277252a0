from pathlib import Path

import pytest

from codalta import InputError
from codalta.episode.procedures.model import Scorer
from codalta.episode.procedures.wording import phrase_of
from codalta.training.procedures.examples import Example, written
from codalta.training.procedures.weights import Learner, untrained

CORPUS = Path(__file__).parents[3] / "models/corpus"


def test_a_code_that_was_never_taught_is_scored_by_its_parts():
    taught = {
        "biopsia de hígado": "0FB0",
        "biopsia de páncreas": "0FBG",
        "drenaje de hígado": "0F90",
        "drenaje de vesícula": "0F94",
    }
    examples = [Example(phrase_of(text), code) for text, code in taught.items()]
    learner = Learner(untrained(examples))
    learner.learn(examples, 30)
    weights = learner.fitted()
    scores = weights.summing @ Scorer(weights).phrase(phrase_of("drenaje de páncreas"))
    untaught = {prefix: scores[number] for prefix, number in weights.target_of.items() if prefix not in taught.values()}
    assert max(untaught, key=untaught.get) == "0F9G"


def test_every_written_phrase_has_a_code_of_the_tables():
    assert len(list(written(CORPUS))) > 7000


def test_a_wrong_code_is_named_with_its_line(tmp_path):
    for name in ("wordings/procedures.tsv", "procedures/operations.tsv"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("code\twordings\n0FT49ZZ\tcolecistectomía\n")
    with pytest.raises(InputError, match="0FT49ZZ starts no procedure code"):
        written(tmp_path)
