"""Logs as JSON lines. They carry ledger ids, counts and reason codes, and nothing that a sender wrote."""

import json
import logging
import re
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

_STANDARD = {*logging.makeLogRecord({}).__dict__, "message", "asctime"}
_WARNING_ORIGIN = re.compile(r"\b\w+\.py:\d+: \w+")
_OURS = ("codalta", "codalta_integrations", "codalta_worker")


def describe(error: BaseException) -> str:
    """An exception's type and origin. Its message is left out, because libraries quote the data that they choke on."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    path = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {path}" if path else type(error).__name__


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
        }
        if record.name.partition(".")[0] in _OURS:
            line["event"] = record.getMessage()
            line |= {name: value for name, value in record.__dict__.items() if name not in _STANDARD}
        elif record.name.startswith(("celery", "kombu", "billiard")):
            # These never see a document, and their messages explain a broker's trouble.
            line["event"] = record.getMessage()
        elif record.name.startswith("uvicorn"):
            # Its templates are fixed, and its arguments may be a request's.
            line["event"] = str(record.msg).strip()
        elif record.name == "py.warnings" and (origin := _WARNING_ORIGIN.search(record.getMessage())):
            line["event"] = origin[0]
        else:
            # Other libraries log URLs with identifiers and pieces of documents, so only the place is kept.
            line["event"] = f"message withheld, from {record.filename}:{record.lineno}"
        if record.exc_info and record.exc_info[1]:
            line["error"] = describe(record.exc_info[1])
        return json.dumps(line, default=str, ensure_ascii=False)


def configure(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level.upper())
