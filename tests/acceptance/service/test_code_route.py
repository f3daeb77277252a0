"""POST /api/code on `codalta listen`, with no worker."""

import json
from concurrent.futures import ThreadPoolExecutor, as_completed

import psutil
import pytest
import redis

from codalta_worker.web.coding import MAX_CHARACTERS, CodedText
from tests.support.messages import mdm
from tests.support.service import Listener, codalta, environment

PLANTED = "ZZPLANTADO"
REPORT = f"{PLANTED} 😀 niega diabetes.\r\nDIAGNÓSTICO PRINCIPAL\r\nNeumonía.\r\nCáncer de próstata."


@pytest.fixture
def listen(tmp_path, redis_server):
    def listen(**chosen):
        env = environment(tmp_path, broker_url=redis_server.url, method="lexicon", log_level="debug", **chosen)
        return Listener("listen", tmp_path, env)

    return listen


def code(listener, text=REPORT, **more):
    return listener.http("POST", "/api/code", json={"text": text, **more})


def proposed(answer):
    return {each["code"] for each in answer.json()["codes"] if each["status"] == "proposed"}


def test_it_answers_as_the_command_does_and_keeps_nothing(listen, tmp_path, redis_server):
    texts = {"plain": REPORT, "marked": "<p>Juicio clínico: neu\xadmonía.</p>", "none": "Acude a revisión en consulta."}
    with listen() as listener, redis.Redis.from_url(redis_server.url) as broker:
        assert not psutil.Process(listener.process.pid).children()
        answers = [code(listener, text).json() for text in texts.values()]
        assert "C61" in proposed(code(listener)) - proposed(code(listener, sex="female", age_years=70))

        refused = [
            (413, {"json": {"text": "a " * MAX_CHARACTERS}}),
            (413, {"content": [b" " * 700_000] * 2}),
            (422, {"json": {"text": " "}}),
            (422, {"json": {"text": REPORT, "sex": PLANTED}}),
            (422, {"json": {"text": REPORT, PLANTED: 1}}),
            (422, {"json": [REPORT]}),
            (422, {"content": REPORT.encode()}),
            (422, {"content": b'{"text": "\\ud800"}'}),
            (422, {"content": b"[" * 100_000}),
        ]
        refusals = [listener.http("POST", "/api/code", **request) for _, request in refused]
        assert [each.status_code for each in refusals] == [status for status, _ in refused]

        metrics = listener.http("GET", "/metrics").text
        assert 'codalta_code_requests_total{status="200"} 5.0' in metrics
        assert listener.counts() == {}
        kept = [listener.output(), metrics, *(each.text for each in refusals)]
        kept += [str(broker.dump(key)) for key in broker.scan_iter()]
        kept += [str(file.read_bytes()) for file in (tmp_path / "data").iterdir()]
        assert [each for each in kept if PLANTED in each or "J18" in each] == []
        (coder,) = psutil.Process(listener.process.pid).children()
        assert (listener.stop(), coder.is_running()) == (0, False)

    for name, text in texts.items():
        (tmp_path / f"{name}.txt").write_bytes(text.encode())
    done = codalta("code", "--format=json", *(tmp_path / f"{name}.txt" for name in texts), env=listener.env)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert answers == [{key: line[key] for key in line if key not in ("document", "path")} for line in lines]
    assert [("text" in each, bool(each["review_reason"])) for each in answers] == [(0, 0), (1, 0), (0, 1)]
    for each in answers:
        CodedText.model_validate(each)


def test_a_coder_that_hangs_blocks_no_listener_and_is_replaced(listen):
    with listen(code_requests=2, code_seconds=4) as listener, ThreadPoolExecutor(3) as pool:

        def until_coded():
            # On a very busy machine, a sound coder can run out of time too.
            assert any(code(listener).status_code == 200 for _ in range(30))

        until_coded()
        (coder,) = psutil.Process(listener.process.pid).children()
        coder.suspend()
        answers = as_completed([pool.submit(code, listener) for _ in range(3)])
        busy = next(answers).result()
        assert (busy.status_code, busy.headers["Retry-After"]) == (429, "1")
        assert listener.send(mdm(REPORT)) == ["AA"]
        assert listener.http("GET", "/readyz").status_code == 200
        assert [each.result().status_code for each in answers] == [504, 504]
        until_coded()
        assert not coder.is_running()


def test_a_warm_listener_has_its_coder_before_the_first_text(listen):
    with listen(code_warm=True) as listener:
        (coder,) = psutil.Process(listener.process.pid).children()
        assert "J18.9" in proposed(code(listener))
        assert psutil.Process(listener.process.pid).children() == [coder]


def test_a_pack_that_does_not_load_fails_only_this_route(listen, tmp_path):
    with listen(pack=tmp_path / "no-such-pack") as listener:
        assert code(listener).status_code == 503
        assert "no-such-pack" in listener.output()
        assert listener.send(mdm(REPORT)) == ["AA"]
