"""The real ledger and stages in this process, stepped by the test, with a fake coder that knows a few words."""

import re
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import sqlalchemy as sa

from codalta.codes import Code, Coding, Evidence, Kind, Span, Status
from codalta.stays import joined, leading_first
from codalta_integrations.fhir.inbound.notifications import read_resource
from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_worker import options
from codalta_worker.domain.decisions import ReviewStatus
from codalta_worker.domain.states import DOCUMENT_STAGES, Queue
from codalta_worker.ledger import overview
from codalta_worker.ledger.database import Ledger, now
from codalta_worker.ledger.schema import migrate
from codalta_worker.ledger.tables import documents, jobs, reviews
from codalta_worker.settings import Settings
from codalta_worker.stages import intake
from codalta_worker.stages.context import JobContext
from codalta_worker.stages.runner import JobRunner
from tests.support.messages import ENCOUNTER_SYSTEM, PATIENT_SYSTEM
from tests.support.service import code_of, stands

CODES = {"asma": "J45.909", "gota": "M10.9", "anemia": "D64.9", "migraña": "G43.909"}


class FakeCoder:
    def __init__(self):
        self.words, self.pack, self.batches = dict(CODES), "fake-1", []
        self.before_batch = lambda: None

    def code_stays(self, stays):
        self.batches.append([note.text for notes in stays for note in notes])
        self.before_batch()
        return [self._code_stay(notes) for notes in stays]

    def _code_stay(self, notes):
        ordered = (notes[place] for place in leading_first([note.kind for note in notes]))
        return joined({note.name: self._code(note.text) for note in ordered})

    def _code(self, text):
        if "veneno" in text:
            raise ValueError(text)
        codes = [
            Code(
                code=code,
                kind=Kind.DIAGNOSIS,
                status=Status.PROPOSED,
                confidence=0.9,
                evidence=(Evidence.quote(text, (Span(*match.span()),)),),
            )
            for word, code in self.words.items()
            if (match := re.search(word, text))
        ]
        return Coding(codes=tuple(codes), pack=self.pack, edition="2026")


class SignableCoder(FakeCoder):
    """A note's first code is its principal diagnosis."""

    def _code(self, text):
        coding = super()._code(text)
        codes = (replace(code, poa="S", principal=not place) for place, code in enumerate(coding.codes))
        return replace(coding, codes=tuple(codes))


class Desk:
    def __init__(self, settings, ledger, context):
        self.settings, self.ledger, self.coder = settings, ledger, FakeCoder()
        self.client, self.lexicon_coder = context.client, FakeCoder()
        self.systems = options.identifier_systems(settings)
        self.runner = JobRunner(context, {"fused": self.coder, "lexicon": self.lexicon_coder})

    def receive(self, *messages, channel=intake.Channel.MLLP):
        outcomes = (read_message(message, options.intake(self.settings)) for message in messages)
        return [intake.receive(self.ledger, channel, outcome, self.systems) for outcome in outcomes]

    def post(self, resource):
        outcome = read_resource(resource, options.intake(self.settings))
        intake.receive(self.ledger, intake.Channel.HTTP, outcome, self.systems)
        self.take()

    def work(self, *queues):
        """Do all that is due now."""
        while [queue for queue in queues or Queue if self.runner.turn(queue)]:
            pass

    def skip_waits(self):
        """End every document's back-off and lease."""
        with self.ledger.write() as connection:
            waiting = jobs.update().where(jobs.c.due_at.is_not(None), jobs.c.stage.in_(DOCUMENT_STAGES))
            connection.execute(waiting.values(due_at=now(connection)))

    def take(self, *messages, rounds=2):
        self.receive(*messages)
        for _ in range(rounds):
            self.skip_waits()
            self.work()

    def sign_all(self):
        """Mark every review as signed, which is all that retention asks."""
        with self.ledger.write() as connection:
            connection.execute(reviews.update().values(progress=ReviewStatus.SIGNED))

    def summaries_by_id(self):
        with self.ledger.read() as connection:
            return overview.summaries(connection, limit=1000)

    def summaries(self):
        return {each.sender_id: each for each in self.summaries_by_id()}

    def states(self):
        return {name: f"{s.state}:{s.reason}" if s.reason else s.state for name, s in self.summaries().items()}

    def rows(self, table=documents):
        with self.ledger.read() as connection:
            return connection.execute(sa.select(table).order_by(*table.primary_key)).all()


@contextmanager
def open_desk(folder, **chosen):
    systems = {"patient_system": PATIENT_SYSTEM, "encounter_system": ENCOUNTER_SYSTEM}
    settings = Settings(data_dir=folder, **systems | chosen)
    with ExitStack() as stack:
        ledger = stack.enter_context(Ledger(settings.ledger_url))
        migrate(ledger)
        client = stack.enter_context(options.fhir_client(settings)) if settings.fhir_url else None
        yield Desk(settings, ledger, JobContext(settings, ledger, client))


def standing(conditions, patient=None):
    """The words whose Conditions stand, sorted. A doubled Condition shows twice."""
    words = {code: word for word, code in CODES.items()}
    own = (each for each in conditions if patient in (None, each["subject"].get("reference")))
    return sorted(words[code_of(each)] for each in own if stands(each))
