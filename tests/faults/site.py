"""A whole installation on loopback, a sender that insists, and the faults that can be done to them."""

import os
import signal
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import redis

from tests.support.fake_fhir import FakeFhirServer
from tests.support.servers import Postgres, Redis, wait_for
from tests.support.service import Listener, Worker, environment

LEASE_SECONDS = 6


class RacingFhirServer(FakeFhirServer):
    """A fake that, like some real servers, lets two conditional creates of one resource both find nothing."""

    def __init__(self):
        super().__init__()
        self.refuse = self._let_others_in

    def _let_others_in(self, _resource):
        self._lock.release()
        time.sleep(0.005)
        self._lock.acquire()


class Site(ExitStack):
    def start(self, folder, random):
        self.random = random
        self.postgres, self.redis = self.enter_context(Postgres()), self.enter_context(Redis())
        self.fhir = self.enter_context(RacingFhirServer())
        self.database_url = self.postgres.new_database()
        addresses = {"database_url": self.database_url, "broker_url": self.redis.url, "fhir_url": self.fhir.url}
        steps = {"fhir_timeout_seconds": LEASE_SECONDS / 2, "parse_seconds": LEASE_SECONDS / 2}
        env = environment(folder, lease_seconds=LEASE_SECONDS, **addresses, **steps)
        self.listeners = [Listener("listen", folder, env) for _ in range(2)]
        self.coder, self.deliverer = Worker(folder, env, "coding"), Worker(folder, env, "delivery")
        self.all_rounder = Worker(folder, env)
        self.processes = [*self.listeners, self.coder, self.deliverer, self.all_rounder]
        self.acks_to_drop = threading.Semaphore(0)
        for process in self.processes:
            self.callback(process.kill)
            process.spawn()
        self.await_ready()

    def await_ready(self):
        """Nothing is restarted here: a process that died of another's fault is a failure."""
        for process in self.processes:
            process.await_ready()

    def await_delivery(self):
        """Work must resume by itself. A later fault's restart would hide workers that had stalled."""
        latest = "SELECT max(delivered_at) FROM documents"
        before = self.sql(latest)
        wait_for(lambda: self.sql(latest) != before or not self.backlog(), "deliveries to resume")

    def backlog(self):
        return self.sql("SELECT count(*) FROM jobs WHERE state = 'waiting' AND document_id > 0")

    def sql(self, statement):
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    def before_insert(self, table, statements):
        self.sql(f"CREATE FUNCTION spoil_{table}() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {statements}; END'")
        self.sql(f"CREATE TRIGGER spoil BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION spoil_{table}()")

    def send(self, message):
        """As an interface engine does: again and again, until a listener accepts it."""

        def accepted():
            with suppress(OSError):
                answer = self.listeners[time.monotonic_ns() // 1000 % 2].send(message)
                assert answer == ["AA"], answer
                return not self.acks_to_drop.acquire(blocking=False)
            return False

        wait_for(accepted, "an acknowledgement")

    def _await_work(self, stage):
        """A fault on an idle worker would test nothing."""
        running = f"SELECT count(*) FROM jobs WHERE stage = '{stage}' AND token IS NOT NULL AND due_at > now()"
        deadline = time.monotonic() + 3
        while not self.sql(running) and time.monotonic() < deadline:
            time.sleep(0.01)

    def _restart(self, process):
        process.kill()
        process.spawn()

    def kill_listener(self):
        self._restart(self.random.choice(self.listeners))

    def kill_coding_worker(self):
        self._await_work("coding")
        self._restart(self.coder)

    def kill_delivery_worker(self):
        self._await_work("delivery")
        self._restart(self.deliverer)

    def kill_worker_child(self):
        pid = self.all_rounder.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        (child,) = (each for each in children if b"spawn_main" in Path(f"/proc/{each}/cmdline").read_bytes())
        self._await_work("delivery")
        os.kill(int(child), signal.SIGKILL)
        self.all_rounder.heartbeat.unlink()

    def freeze_worker(self):
        worker = self.random.choice([self.deliverer, self.all_rounder])
        self._await_work("delivery")
        worker.signal_group(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 2)
        worker.signal_group(signal.SIGCONT)

    def kill_redis(self):
        self.redis.kill()
        time.sleep(1)
        self.redis.start()

    def wipe_redis(self):
        with redis.Redis.from_url(self.redis.url) as client:
            for _ in range(20):
                client.flushall()
                time.sleep(0.05)

    def crash_postgres(self):
        self._await_work("delivery")
        self.postgres.kill()
        time.sleep(1)
        self.postgres.start()

    def fhir_outage(self):
        self._await_work("delivery")
        self.fhir.down = True
        time.sleep(4)
        self.fhir.down = False

    def drop_fhir_replies(self):
        self.fhir.drop_replies += 8

    def drop_acks(self):
        self.acks_to_drop.release(8)


FAULTS = [
    Site.drop_acks,
    Site.kill_delivery_worker,
    Site.drop_fhir_replies,
    Site.kill_listener,
    Site.freeze_worker,
    Site.crash_postgres,
    Site.kill_coding_worker,
    Site.wipe_redis,
    Site.fhir_outage,
    Site.kill_worker_child,
    Site.kill_redis,
]
