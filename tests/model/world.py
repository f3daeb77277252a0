"""The real ledger, stages and writer in this process, against a fake FHIR server, with faults between their steps."""

import itertools
import shutil
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from unittest.mock import patch

import httpx2
import sqlalchemy as sa

from codalta_integrations.fhir.errors import UnavailableError
from codalta_worker.domain.audit import TOKEN_HOLDER
from codalta_worker.domain.states import JobState, Queue, Stage
from codalta_worker.ledger import database, jobs, reviews, tables
from codalta_worker.ledger.database import now
from codalta_worker.review import changes
from codalta_worker.review.editing import ChangeRefusedError
from codalta_worker.stages import failures, runner
from codalta_worker.stages.reconciling import Reconciler
from codalta_worker.stages.targets.hl7 import Hl7Target
from tests.support.desk import SignableCoder, open_desk
from tests.support.fake_fhir import FakeFhirServer
from tests.support.messages import ENCOUNTER_SYSTEM, PATIENT_SYSTEM
from tests.support.review import codebook


class Killed(BaseException):
    """Ends the service between two of its transactions. No handler of the product's catches it."""


@contextmanager
def own_clock(random):
    """A ledger's clock that gains a millisecond each time it is read, so that a round goes alike on any machine."""
    ticks = itertools.count()

    class Clock(datetime):
        @classmethod
        def now(cls, tz):
            return datetime(2026, 3, 3, tzinfo=tz) + timedelta(milliseconds=next(ticks))

    with (
        patch.object(database, "datetime", Clock),
        patch.object(failures, "random", random),
        patch.object(runner, "_TURN_SECONDS", 3600),
    ):
        yield


class World(ExitStack):
    def __init__(self, folder, random, patients):
        super().__init__()
        self.folder, self.random = folder, random
        self.fhir = self.enter_context(FakeFhirServer())
        for name in patients:
            patient = {"resourceType": "Patient", "identifier": [{"system": PATIENT_SYSTEM, "value": name}]}
            visit = {"resourceType": "Encounter", "identifier": [{"system": ENCOUNTER_SYSTEM, "value": f"V{name}"}]}
            self.fhir.add(patient, f"Patient/{name}")
            self.fhir.add(visit | {"subject": {"reference": f"Patient/{name}"}}, f"Encounter/{name}")
        # Each stay that the HL7 receiver has taken, and what it is to do with the next ones.
        self.sent, self.receiver_faults = [], []
        self.enter_context(patch.object(Hl7Target, "send", lambda _, stay: self.take_stay(stay)))
        self.enter_context(patch("codalta_worker.review.checking.check", lambda *_: []))
        self.service = self.enter_context(ExitStack())
        self.transactions_left = None
        # The messages since the backup, while there is one.
        self.unsaved = None
        self.restored = False
        self.rejected = set()
        self.start()

    def start(self):
        self.desk = self.service.enter_context(
            open_desk(self.folder, fhir_url=self.fhir.url, hl7_target="127.0.0.1:1", max_attempts=100)
        )
        self.desk.coder.code_stays = SignableCoder().code_stays
        # A socket would double the time that a document takes.
        self.desk.client.close()
        self.desk.client._http = httpx2.Client(transport=httpx2.MockTransport(self.answer))
        write = self.desk.ledger.write

        def mortal_write(*arguments):
            if self.transactions_left is not None:
                self.transactions_left -= 1
                if self.transactions_left < 0:
                    raise Killed
            return write(*arguments)

        self.desk.ledger.write = mortal_write

    def answer(self, request):
        answer = self.fhir.answer(request.method, request.url.raw_path.decode(), request.headers, request.content)
        if answer is None:
            raise httpx2.ReadTimeout("no answer")
        return httpx2.Response(answer[0], json=answer[2])

    def take_stay(self, stay):
        fault = self.receiver_faults.pop() if self.receiver_faults else None
        self.sent += [stay] * (fault != "down")
        if fault:
            raise UnavailableError(fault)

    @contextmanager
    def restarting(self):
        try:
            yield
        except Killed:
            self.transactions_left = None
            self.service.close()
            self.start()

    def send(self, message):
        """As an interface engine does: until it is acknowledged."""
        if isinstance(message, tuple):
            return self.link(*message)
        if self.unsaved is not None:
            self.unsaved.append(message)
        while True:
            with self.restarting():
                return self.desk.receive(message)

    def link(self, retired, survivor):
        link = {"type": "replaced-by", "other": {"reference": f"Patient/{survivor}"}}
        self.fhir.add(self.fhir.resources[f"Patient/{retired}"] | {"link": [link]}, f"Patient/{retired}")

    def work(self):
        """One turn of a worker, which may leave work undone."""
        with self.restarting():
            if self.random.random() < 0.3:
                self.desk.skip_waits()
            self.desk.runner.turn(self.random.choice(list(Queue)))

    def sign(self):
        """A coder signs one of the latest stays, having decided again what has changed."""
        with self.desk.ledger.read() as connection:
            latest = sa.select(tables.reviews.c.document_id).order_by(tables.reviews.c.document_id.desc()).limit(4)
            review = reviews.load(connection, self.random.choice(connection.scalars(latest).all() or [0]))
        if not (review and review.sheet):
            return
        outdated = [line for line in review.sheet.lines.values() if line.status == "outdated"]
        steps = [{"action": "accept" if line.machine else "reject", "code": line.code.code} for line in outdated]
        kept = [line for line in review.sheet.lines.values() if line.machine and line.status != "rejected"]
        if kept and not review.sheet.principal:
            steps.append({"action": "principal", "code": kept[0].code.code})
        stay = review.header.encounter.identifiers[0].value[1:]
        self.rejected |= {(stay, step["code"]) for step in steps if step["action"] == "reject"}
        with self.restarting(), suppress(ChangeRefusedError):
            for version, step in enumerate([*steps, {"action": "sign"}], review.version):
                change = changes.Change(version=version, **step)
                changes.apply(self.desk.ledger, codebook(), TOKEN_HOLDER, review.document, change, sends_hl7=True)

    def drain(self):
        waiting = sa.select(tables.jobs).where(tables.jobs.c.state == JobState.WAITING, tables.jobs.c.document_id > 0)
        for _ in range(50):
            with self.restarting():
                self.desk.take(rounds=1)
                with self.desk.ledger.read() as connection:
                    if not connection.execute(waiting).first():
                        return
        raise AssertionError(f"the backlog does not empty: {self.desk.rows(tables.jobs)}")

    def heal(self):
        """End every fault, and let the server finish what it had put off."""
        self.fhir.refuse = lambda resource: None
        self.fhir.late_writes = self.fhir.drop_replies = 0
        self.receiver_faults = []
        self.transactions_left = None
        self.drain()
        self.fhir.catch_up()

    def reconcile(self):
        """What time brings, which is each delivery's next check; and the runbook's step after a restore."""
        desk = self.desk
        if self.restored:
            Reconciler(desk.settings, desk.ledger, desk.client, mend=True).compare_period(
                None, None, retract_unknown=False
            )
        with desk.ledger.write() as connection:
            connection.execute(tables.checks.update().values(due_at=now(connection)))
            jobs.enqueue(connection, Stage.RECONCILING)
        self.drain()

    # The faults.

    def lag(self):
        self.fhir.catch_up()
        self.fhir.lagging = True

    def late_write(self):
        self.fhir.late_writes += self.random.randint(1, 4)

    def lost_reply(self):
        self.fhir.drop_replies += self.random.randint(1, 4)

    def refusal(self):
        refusals = iter(self.random.choices([422, 500, None, None], k=20))
        self.fhir.refuse = lambda resource: next(refusals, None)

    def receiver_outage(self):
        self.receiver_faults += self.random.choices(["down", "lost answer"], k=3)

    def kill(self):
        self.transactions_left = self.random.randrange(30)

    def back_up(self):
        shutil.copy(self.folder / "ledger.sqlite3", self.folder / "backup")
        self.unsaved, self.sent_at_backup = [], len(self.sent)

    def restore(self):
        """Go back to the backup, and have the sender repeat what it has sent since, in any order."""
        self.service.close()
        shutil.copy(self.folder / "backup", self.folder / "ledger.sqlite3")
        self.start()
        # A restore loses signatures, and the runbook has what they sent put right by hand.
        del self.sent[self.sent_at_backup :]
        lost, self.unsaved, self.restored = self.unsaved, None, True
        for message in self.random.sample(lost, len(lost)):
            self.send(message)
            self.work()
