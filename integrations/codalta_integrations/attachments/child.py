"""The process that parses attachments. Standard input is a connection: a request and a file in, an answer out."""

import contextlib
import json
import math
import resource
import signal
import sys
from multiprocessing.connection import Connection

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.attachments.forms import Form
from codalta_integrations.attachments.parsers import parse
from codalta_integrations.obstacles import Obstacle

_LIMITS = {resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CORE: 0}
_GRACE_SECONDS = 5


def _serve(connection: Connection) -> None:
    while True:
        request = json.loads(connection.recv_bytes())
        data = connection.recv_bytes()
        # Ends a stuck child whose parent was killed.
        signal.alarm(max(math.ceil(request["seconds"]), 0) + _GRACE_SECONDS)
        answer = _answer(Form(request["form"]), data)
        signal.alarm(0)
        connection.send_bytes(json.dumps(answer).encode())


def _answer(form: Form, data: bytes) -> dict[str, str]:
    try:
        return {"text": parse(form, data)[: MAX_TEXT_LENGTH + 1]}
    except UnreadableError as error:
        return {"cause": error.cause, "reason": str(error)}
    except MemoryError:
        return {"cause": Obstacle.TOO_LARGE, "reason": f"reading the {form} takes too much memory"}
    except ImportError:
        # A broken installation is not the document's fault.
        raise
    except Exception:
        return {"cause": Obstacle.CORRUPT, "reason": f"the {form} is damaged"}


if __name__ == "__main__":
    for limit, value in _LIMITS.items():
        # Not every system lets these be set.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (value, value))
    with contextlib.suppress(EOFError):
        _serve(Connection(sys.stdin.fileno()))
