"""The `codalta` command with a fake coder. It dies on the text "crash", and on "wait FILE" waits for that file."""

import os
import signal
import sys
import time
from pathlib import Path

from codalta.codes import Coding
from codalta_worker.cli import main
from codalta_worker.runtime import coder_process


class PoisonedCoder:
    pack_id, device = "fake", "cpu"

    def code_stays(self, stays):
        texts = {note.text for notes in stays for note in notes}
        if "crash" in texts:
            os.kill(os.getpid(), signal.SIGKILL)
        while any(text.startswith("wait ") and not Path(text[5:]).exists() for text in texts):
            time.sleep(0.05)
        return [Coding(codes=(), pack="fake", edition="fake") for _ in stays]


# Outside the guard, because Celery's spawned child imports this module too.
coder_process.COMMAND = [sys.executable, "-m", "tests.support.poisoned_worker", "coder"]
coder_process.load_coders = lambda settings: {"fused": PoisonedCoder()}

if __name__ == "__main__":
    coder_process.main() if sys.argv[1:] == ["coder"] else main()
