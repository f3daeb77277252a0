"""`codalta listen` and `codalta worker`, apart, on real servers."""

import base64
import json
import re
import signal
import subprocess
from contextlib import ExitStack

import psutil
import pytest
import redis

from codalta_worker.demo.samples import reports
from tests.support import fhir_server
from tests.support.messages import document_reference, mdm
from tests.support.servers import PATIENCE, Postgres, wait_for
from tests.support.service import Listener, Worker, codalta, code_of, doubled, environment, fragments, text_of

PNEUMONIA = "DIAGNÓSTICO PRINCIPAL\nNeumonía."


def send_twice_and_check(texts, folder, database_url, broker_url):
    """Returns the number of codes and of evidence fragments that the FHIR server ends up with."""
    with ExitStack() as stack:
        url = stack.enter_context(fhir_server.fhir_server())
        env = environment(folder, database_url=database_url, broker_url=broker_url, fhir_url=url)
        listener = stack.enter_context(Listener("listen", folder, env))
        coder = stack.enter_context(Worker(folder, env, "coding"))
        deliverer = stack.enter_context(Worker(folder, env, "delivery"))
        patients = {name: fhir_server.add_patient(url, name) for name in texts}
        messages = [
            mdm(text, document=name, control_id=name, patient=name, charset="latin-1") for name, text in texts.items()
        ]

        assert listener.send(*messages, *messages) == ["AA"] * 2 * len(texts)
        assert listener.settle() == {"written": len(texts)}

        kinds = ("DocumentReference", "Condition", "Procedure", "Provenance", "Device")
        found = {kind: fhir_server.search(url, kind) for kind in kinds}
        assert doubled([resource for resources in found.values() for resource in resources]) == []
        assert [len(found[kind]) for kind in ("DocumentReference", "Provenance", "Device")] == [len(texts)] * 2 + [1]
        stored = {f"DocumentReference/{each['id']}": text_of(each) for each in found["DocumentReference"]}
        coded, checked = found["Condition"] + found["Procedure"], 0
        for name, text in texts.items():
            detail = listener.document(name)
            assert detail["text"].split() == text.split()
            proposed = {code["code"]: code for code in detail["coding"]["codes"] if code["status"] == "proposed"}
            own = [each for each in coded if each["subject"]["reference"] == patients[name]]
            assert sorted(map(code_of, own)) == sorted(proposed)
            for resource in own:
                quotes = [evidence["text"] for evidence in proposed[code_of(resource)]["evidence"]]
                checked += check_evidence(resource, quotes, stored)

        assert f'codalta_stage_seconds_count{{stage="coding"}} {len(texts)}.0' in coder.metrics()
        assert f"codalta_turnaround_seconds_count {len(texts)}.0" in deliverer.metrics()
        assert "codalta_pack_info{" not in deliverer.metrics()
        assert [process.stop() for process in (listener, coder, deliverer)] == [0, 0, 0]
    return len(coded), checked


def check_evidence(resource, quotes, texts):
    holders = resource.get("evidence", [resource])
    selected = [[texts[text][start:end] for text, start, end in fragments(holder)] for holder in holders]
    assert " ".join(" ".join(words) for words in selected) == " ".join(quotes)
    if "evidence" in resource:
        assert [" ".join(words) for words in selected] == [each["code"][0]["text"] for each in holders]
    return sum(map(len, selected))


def test_reports_sent_twice_reach_the_fhir_server_once_with_true_offsets(tmp_path, postgres_url, redis_server):
    codes, evidence = send_twice_and_check(reports(), tmp_path, postgres_url, redis_server.url)
    assert evidence >= codes >= 8


def test_rabbitmq_wakes_workers_too_even_after_a_restart(tmp_path, postgres_url, rabbitmq):
    env = environment(tmp_path, database_url=postgres_url, broker_url=rabbitmq.url)
    with Listener("listen", tmp_path, env) as listener, Worker(tmp_path, env):
        assert listener.send(mdm(PNEUMONIA)) == ["AA"]
        assert listener.settle() == {"written": 1}
        rabbitmq.kill()
        assert listener.send(mdm(PNEUMONIA, document="DOC-2")) == ["AA"]
        rabbitmq.start()
        assert listener.settle() == {"written": 2}


def test_a_frozen_broker_stops_neither_intake_nor_probes_and_carries_no_report(tmp_path, redis_server):
    env = environment(tmp_path, broker_url=redis_server.url)
    with Listener("listen", tmp_path, env) as listener, redis.Redis.from_url(redis_server.url) as client:
        assert listener.send(*(mdm(PNEUMONIA, document=f"DOC-{n}") for n in range(20))) == ["AA"] * 20
        wait_for(lambda: client.llen("codalta.coding") >= 4, "wake-ups")
        for wake_up in client.lrange("codalta.coding", 0, -1):
            body = base64.b64decode(json.loads(wake_up)["body"])
            assert json.loads(body)[:2] == [["coding"], {}]
            assert not re.search(rb"PRUEBA|Neumon|DOC-", wake_up)

        redis_server.signal_group(signal.SIGSTOP)
        with Worker(tmp_path, env) as worker:
            assert listener.send(mdm(PNEUMONIA, document="DOC-LAST")) == ["AA"]
            assert listener.http("GET", "/readyz").status_code == 200
            beat = worker.heartbeat.stat().st_mtime
            wait_for(lambda: worker.heartbeat.stat().st_mtime > beat, "a heartbeat")
            assert "codalta_wakeup_errors_total 0.0" not in worker.metrics()
            redis_server.signal_group(signal.SIGCONT)
            assert listener.settle() == {"written": 21}


def test_a_worker_goes_on_after_redis_dies_while_it_holds_a_wake_up(tmp_path, redis_server):
    env, gate = environment(tmp_path, broker_url=redis_server.url), tmp_path / "gate"
    with (
        Listener("listen", tmp_path, env) as listener,
        # One queue, or the wake-up in hand could be one for the first purge.
        Worker(tmp_path, env, "coding", module="tests.support.poisoned_worker") as worker,
        redis.Redis.from_url(redis_server.url) as client,
    ):
        listener.send(mdm(f"wait {gate}"))
        wait_for(lambda: "codalta_batch_size_count 1.0" in worker.metrics(), "the coder to be busy")
        listener.send(mdm(PNEUMONIA, document="DOC-2"))
        wait_for(lambda: client.llen("codalta.coding") >= 4, "the worker to take no more wake-ups")
        redis_server.kill()
        gate.touch()
        wait_for(lambda: worker.output().count("document coded") == 2, "the wake-up in hand to be used")
        redis_server.start()
        listener.send(mdm(PNEUMONIA, document="DOC-3"))
        wait_for(lambda: listener.counts() == {"delivery": 3}, "the next document to be coded")


def test_with_the_ledger_down_nothing_is_acknowledged(tmp_path, redis_server):
    with Postgres() as postgres:
        env = environment(tmp_path, database_url=postgres.new_database(), broker_url=redis_server.url)
        with Listener("listen", tmp_path, env) as listener:
            postgres.kill()
            with pytest.raises(ConnectionError):
                listener.send(mdm(PNEUMONIA))
            refusal = listener.http("POST", "/fhir", json=document_reference(PNEUMONIA))
            assert (refusal.status_code, refusal.json()["resourceType"]) == (503, "OperationOutcome")
            assert [listener.http("GET", path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
            assert "codalta_ledger_up 0.0" in listener.http("GET", "/metrics").text

            postgres.start()
            assert listener.send(mdm(PNEUMONIA)) == ["AA"]
            assert listener.counts() == {"reading": 1}


def test_a_document_that_kills_or_hangs_its_worker_fails_alone(tmp_path, redis_server):
    limits = {"max_attempts": 2, "lease_seconds": 4, "fhir_timeout_seconds": 2, "parse_seconds": 2}
    env = environment(tmp_path, broker_url=redis_server.url, **limits)
    texts = [PNEUMONIA, "crash", PNEUMONIA, f"wait {tmp_path}/never", PNEUMONIA]
    with Listener("listen", tmp_path, env) as listener:
        listener.send(*(mdm(text, document=f"DOC-{n}") for n, text in enumerate(texts)))
        with Worker(tmp_path, env, module="tests.support.poisoned_worker"):
            assert listener.settle() == {"written": 3, "failed": 1, "held": 1}
        assert [listener.document(name)["document"]["reason"] for name in ("DOC-1", "DOC-3")] == ["crashed", "timeout"]


def test_a_workers_coders_work_at_once_and_finish_their_batches_when_it_is_stopped(tmp_path, redis_server):
    env = environment(tmp_path, broker_url=redis_server.url, coder_processes=2, batch_size=1)
    with (
        Listener("listen", tmp_path, env) as listener,
        Worker(tmp_path, env, "coding", module="tests.support.poisoned_worker") as worker,
    ):
        family = psutil.Process(worker.process.pid).children(recursive=True)
        coders = [each for each in family if each.cmdline()[-1] == "coder"]
        assert len(coders) == 2
        listener.send(mdm(f"wait {tmp_path}/gate"), mdm(PNEUMONIA, document="DOC-2"))
        wait_for(lambda: listener.counts() == {"coding": 1, "delivery": 1}, "the second coder to pass the first")
        worker.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            worker.process.wait(4)
        (tmp_path / "gate").touch()
        assert (worker.process.wait(PATIENCE), listener.counts()) == (0, {"delivery": 2})
        assert not any(each.is_running() for each in coders)


def test_a_worker_that_cannot_load_its_pack_says_so_and_ends(tmp_path, redis_server):
    result = codalta("worker", env=environment(tmp_path, broker_url=redis_server.url, pack=tmp_path / "no-such-pack"))
    assert result.returncode == 1
    assert "no-such-pack" in result.stderr
