"""The `codalta` command with a fake coder, which dies on the text "crash" and never returns on "hang"."""

import os
import signal
import threading

from codalta.codes import Coding
from codalta_worker import celery_worker
from codalta_worker.cli import main


class PoisonedCoder:
    def code_batch(self, reports):
        texts = {report.text for report in reports}
        if "crash" in texts:
            os.kill(os.getpid(), signal.SIGKILL)
        if "hang" in texts:
            threading.Event().wait()
        return [Coding(codes=(), pack="fake", edition="fake") for _ in reports]


# Outside the guard, because Celery's spawned child imports this module too.
celery_worker.load_coder = lambda settings: PoisonedCoder()

if __name__ == "__main__":
    main()
