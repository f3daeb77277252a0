"""The process that parses one attachment: its form as the argument, its bytes on standard input, JSON out."""

import contextlib
import json
import resource
import sys

from codalta.codes import MAX_TEXT_LENGTH
from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.attachments.formats import parse
from codalta_integrations.obstacles import Obstacle

# The processor limit ends a child whose parent was killed.
_LIMITS = {resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CPU: 120, resource.RLIMIT_CORE: 0}


def _answer(form: str, data: bytes) -> dict[str, str]:
    try:
        return {"text": parse(form, data)[: MAX_TEXT_LENGTH + 1]}
    except UnreadableError as error:
        return {"cause": error.cause, "reason": str(error)}
    except MemoryError:
        return {"cause": Obstacle.TOO_LARGE, "reason": f"reading the {form.upper()} takes too much memory"}
    except ImportError:
        # A broken installation is not the document's fault.
        raise
    except Exception:
        return {"cause": Obstacle.CORRUPT, "reason": f"the {form.upper()} is damaged"}


if __name__ == "__main__":
    for limit, value in _LIMITS.items():
        # Not every system lets these be set.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (value, value))
    json.dump(_answer(sys.argv[1], sys.stdin.buffer.read()), sys.stdout)
