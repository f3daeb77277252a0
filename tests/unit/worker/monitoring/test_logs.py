import json
import logging
import sys

import pytest

from codalta_worker.monitoring.logs import JsonFormatter


def line(name, message, *arguments, **extra):
    record = logging.getLogger(name).makeRecord(name, 30, "file.py", 7, message, arguments, sys.exc_info(), extra=extra)
    return JsonFormatter().format(record)


def test_our_own_events_keep_their_fields():
    found = json.loads(line("codalta_worker.stages.intake", "message %s", "accepted", document=3))
    assert (found["event"], found["level"], found["document"]) == ("message accepted", "warning", 3)


@pytest.mark.parametrize("logger", ["httpx2", "uvicorn.error", "sqlalchemy.engine"])
def test_a_library_cannot_log_a_request_or_an_error_s_text(logger):
    try:
        int("PRUEBA")
    except ValueError:
        logged = line(logger, "GET %s", "/Patient?name=PRUEBA", url="PRUEBA")
    assert "PRUEBA" not in logged
    assert json.loads(logged)["error"].startswith("ValueError at test_logs.py:")
