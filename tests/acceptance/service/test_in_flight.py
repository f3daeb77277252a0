"""A worker and `serve` deliver several stays at once, on real PostgreSQL and Redis, to a fake FHIR server."""

import json
import threading
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from codalta_worker.domain.states import Queue
from tests.faults.site import RacingFhirServer
from tests.support.desk import open_desk, standing
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.messages import mdm
from tests.support.servers import PATIENCE, wait_for
from tests.support.service import Listener, Worker, doubled, environment

PATIENTS, IN_FLIGHT = 8, 6


class WatchedServer(RacingFhirServer):
    """Lets no request through until `IN_FLIGHT` are waiting, and then refuses them all for a second."""

    def __init__(self):
        super().__init__()
        self.together = None
        self.refused, self.arrivals, self.writers, self.most_writers = [], [], Counter(), 0
        self._watch = threading.Lock()

    def answer(self, method, target, headers, body):
        if not self.together:
            return super().answer(method, target, headers, body)
        if len(self.refused) < IN_FLIGHT:
            self.together.wait(PATIENCE)
            self.refused.append(time.monotonic())
            return 429, {"Retry-After": "1"}, {}
        stored = [each["resource"] for each in json.loads(body)["entry"] if "resource" in each]
        patients = Counter({each["subject"]["reference"] for each in stored if "subject" in each})
        with self._watch:
            self.arrivals.append(time.monotonic())
            self.writers += patients
            self.most_writers = max([self.most_writers, *self.writers.values()])
        time.sleep(0.05)
        try:
            return super().answer(method, target, headers, body)
        finally:
            with self._watch:
                self.writers -= patients


@pytest.mark.parametrize("command", ["worker", "serve"])
def test_stays_go_together_with_one_writer_each_and_all_pause_at_a_429(tmp_path, postgres_url, redis_server, command):
    database = {"database_url": postgres_url} if command == "worker" else {}
    with ExitStack() as stack:
        fhir = stack.enter_context(WatchedServer())
        desk = stack.enter_context(open_desk(tmp_path / "data", **database))
        # Each patient has two stays in a row, of two notes that share a code.
        patients = [add_patient(fhir.url, f"P{number}") for number in range(PATIENTS)]
        for number in range(2 * PATIENTS):
            add_encounter(fhir.url, f"V{number}", patients[number // 2])
            names = {"patient": f"P{number // 2}", "visit": f"V{number}"}
            desk.receive(*(mdm(f"asma {word}", document=f"{number}-{word}", **names) for word in ("gota", "anemia")))
        desk.work(Queue.CODING)
        fhir.together = threading.Barrier(IN_FLIGHT)
        chosen = {"fhir_url": fhir.url, "broker_url": redis_server.url, "stays_in_flight": IN_FLIGHT, **database}
        env = environment(tmp_path, method="lexicon", **chosen)
        with Worker(tmp_path, env, "delivery") if command == "worker" else Listener("serve", tmp_path, env) as process:
            wait_for(lambda: set(desk.states().values()) == {"written"}, "every stay")
            assert process.stop() == 0

        assert min(fhir.arrivals) >= min(fhir.refused) + 1
        assert fhir.most_writers == 1
        # On a busy machine, a stay may give up waiting for its patient's other one, and look the patient up again.
        assert 4 * 2 * PATIENTS <= len(fhir.arrivals) < 5 * 2 * PATIENTS
        assert (doubled(fhir.of_type("Condition")), len(fhir.of_type("Device"))) == ([], 1)
        for patient in patients:
            assert standing(fhir.of_type("Condition"), patient) == ["anemia"] * 2 + ["asma"] * 2 + ["gota"] * 2
