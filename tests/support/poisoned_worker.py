"""The `codalta` command with a fake coder. It dies on the text "crash", and on "wait FILE" waits for that file."""

import os
import signal
import time
from pathlib import Path

from codalta.codes import Coding
from codalta_worker.cli import main
from codalta_worker.runtime import celery_worker


class PoisonedCoder:
    def code_stays(self, stays):
        texts = {note.text for notes in stays for note in notes}
        if "crash" in texts:
            os.kill(os.getpid(), signal.SIGKILL)
        while any(text.startswith("wait ") and not Path(text[5:]).exists() for text in texts):
            time.sleep(0.05)
        return [Coding(codes=(), pack="fake", edition="fake") for _ in stays]


# Outside the guard, because Celery's spawned child imports this module too.
celery_worker.load_coders = lambda settings: {"fused": PoisonedCoder()}

if __name__ == "__main__":
    main()
