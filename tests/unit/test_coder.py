import gc
import re
from pathlib import Path

import pytest

from codalta import Coder, InputError, Report, Status
from codalta.codes import MAX_TEXT_LENGTH

TEXTS = [
    "Mujer con insuficiencia cardiaca. No fiebre. Madre con cáncer de mama.",
    "Varón 😀 con neumonía.\r\nSe realiza radiografía de tórax.",
    "",
]


@pytest.fixture(scope="module")
def coder():
    return Coder.load()


def test_the_readmes_example_prints_what_it_says(capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    [(source, output)] = re.findall(r"```python\n(.*?)# (.*?)```", readme, re.DOTALL)
    exec(source, {})
    assert capsys.readouterr().out == output


def test_the_mention_layer_finds_what_the_episode_excludes(coder):
    assert "R50.9" in {code.code for code in coder.rank(TEXTS[:1])[0] if code.accepted}
    fever = next(code for code in coder.code(TEXTS[0]).codes if code.code == "R50.9")
    assert (fever.status, fever.reason) == (Status.EXCLUDED, 'negated: "No"')
    assert {"lexicon", "classifier"} <= set(fever.stages)


def test_a_batch_gives_each_report_its_own_codes(coder):
    def decisions(coding):
        return [(code.code, code.status, code.evidence) for code in coding.codes]

    together = coder.code_batch([Report(text=text) for text in TEXTS])
    assert list(map(decisions, together)) == [decisions(coder.code(text)) for text in TEXTS]
    assert [bool(coding.proposed) for coding in together] == [True, True, False]


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_any_number_of_threads_gives_the_same_codes_in_the_same_order(coder, monkeypatch, threads):
    def accepted(coder, texts):
        return [[code.code for code in ranked if code.accepted] for ranked in coder.rank(texts)]

    texts = [*TEXTS[:2], *TEXTS]
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    assert accepted(Coder.load(), texts) == [accepted(coder, [text])[0] for text in texts]


def test_the_end_of_a_long_sentence_in_a_long_report_is_read():
    text = "El paciente pasea por la planta. " * 100 + "Refiere " + "que pasea y descansa, " * 40 + "con hematuria."
    [ranked] = Coder.load(method="cascade").rank([text])
    assert [text[slice(*code.mentions[0].spans[0])] for code in ranked if code.code == "R31.9"] == ["hematuria"]


@pytest.mark.parametrize("enabled", [True, False])
def test_the_cycle_collector_is_left_as_it_was_found(coder, enabled, request):
    request.addfinalizer(gc.enable)
    (gc.enable if enabled else gc.disable)()
    coder.code(TEXTS[0])
    with pytest.raises(InputError):
        coder.code("x" * (MAX_TEXT_LENGTH + 1))
    assert gc.isenabled() is enabled


def test_too_long_a_text_is_refused(coder):
    with pytest.raises(InputError, match="the limit is 500,000"):
        coder.code("x" * (MAX_TEXT_LENGTH + 1))
