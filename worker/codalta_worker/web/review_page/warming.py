"""Gets the page ready while a listener starts, so that no coder waits for the catalogue or the search's index."""

import gc
import logging
import sys
import threading
import time

import uvicorn
from fastapi import FastAPI

from codalta.garbage import collection_paused
from codalta_worker.review.codebook import Codebook
from codalta_worker.web.review_page.rendering import compile_templates

logger = logging.getLogger(__name__)

# Storing a message gives up the interpreter many times, and by default would wait 5 ms each time to have it back.
_SWITCH_SECONDS = 0.0001


def start(server: uvicorn.Server) -> threading.Thread:
    app = server.config.app
    assert isinstance(app, FastAPI)
    thread = threading.Thread(target=_warm, args=[app.state.codebook], name="warming", daemon=True)
    thread.start()
    return thread


def _warm(codebook: Codebook) -> None:
    usual, started = sys.getswitchinterval(), time.monotonic()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        with collection_paused():
            compile_templates()
            codebook.load()
            codebook.prepare_search()
            # All this lasts as long as the process, and each full collection would stop every thread to walk it.
            gc.freeze()
    except Exception:
        logger.exception("the review page could not read the catalogue or the vocabulary")
    else:
        logger.info("the review page is warm", extra={"seconds": round(time.monotonic() - started, 1)})
    finally:
        sys.setswitchinterval(usual)
