"""The routes of a held document."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Path, Request, Response
from fastapi.responses import PlainTextResponse

from codalta_integrations.submission import Attachment
from codalta_worker.domain.audit import AuditAction
from codalta_worker.domain.states import Dismissal
from codalta_worker.ledger import audit
from codalta_worker.review import holds
from codalta_worker.review.editing import ChangeRefusedError
from codalta_worker.web.review_page.rendering import ROOT, PageRoute, redirect, render
from codalta_worker.web.review_page.sign_in import ThePerson
from codalta_worker.web.service import DocumentId, TheService

router = APIRouter(prefix=f"{ROOT}/{{document}}", route_class=PageRoute)

# By its first bytes, never by what the sender says: a file's suffix, and its media type if a browser can show it
# without running anything of the sender's.
_FILES = {
    rb"\s*%PDF-": ("pdf", "application/pdf"),
    rb"\x89PNG": ("png", "image/png"),
    rb"\xff\xd8\xff": ("jpg", "image/jpeg"),
    rb"GIF8[79]a": ("gif", "image/gif"),
    rb"II\*\x00|MM\x00\*": ("tif", None),
    rb"\s*\{\\rtf": ("rtf", None),
    rb"(?s)PK\x03\x04.{26}mimetype": ("odt", None),
    rb"PK\x03\x04": ("docx", None),
    rb"\xd0\xcf\x11\xe0": ("doc", None),
    rb"(?:\xef\xbb\xbf)?\s*<": ("txt", "text/plain; charset=utf-8"),
}


@router.get("/original")
def list_originals(request: Request, service: TheService, _: ThePerson, document: DocumentId) -> Response:
    with service.ledger.read() as connection:
        parts = holds.originals(connection, document)
    if len(parts) == 1:
        return redirect(f"{ROOT}/{document}/original/1")
    if not parts:
        raise HTTPException(404, "El mensaje no traía el documento, o su contenido se ha purgado.")
    names = ["Texto" if isinstance(part, str) else f"Archivo {_kind_of(part)[0].upper()}" for part in parts]
    return render(request, "originals.html", document=document, names=names)


@router.get("/original/{number}")
def show_original(
    service: TheService, person: ThePerson, document: DocumentId, number: Annotated[int, Path(ge=1)]
) -> Response:
    with service.ledger.read() as connection:
        parts = holds.originals(connection, document)
    if number > len(parts):
        raise HTTPException(404, "Esa parte del documento no existe, o se ha purgado.")
    with service.ledger.write() as connection:
        audit.record(connection, person, AuditAction.ORIGINAL, document)
    if isinstance(part := parts[number - 1], str):
        return PlainTextResponse(part)
    suffix, shown_as = _kind_of(part)
    disposition = f'{"inline" if shown_as else "attachment"}; filename="documento-{document}-{number}.{suffix}"'
    return Response(part.data, 200, {"Content-Disposition": disposition}, shown_as or "application/octet-stream")


@router.post("/by-hand")
def code_by_hand(service: TheService, person: ThePerson, document: DocumentId) -> Response:
    with _refusing():
        holds.code_by_hand(service.ledger, person, document)
    service.workers.nudge()
    return redirect(f"{ROOT}/{document}/outcome")


@router.post("/not-by-hand")
def hold_again(service: TheService, person: ThePerson, document: DocumentId) -> Response:
    with _refusing():
        holds.hold_again(service.ledger, person, document)
    service.workers.nudge()
    return redirect(f"{ROOT}/{document}/outcome")


@router.post("/dismiss")
def dismiss(
    service: TheService, person: ThePerson, document: DocumentId, why: Annotated[Dismissal, Form()]
) -> Response:
    with _refusing():
        holds.dismiss(service.ledger, person, document, why)
    service.workers.nudge()
    return redirect(f"{ROOT}/{document}/outcome")


@router.get("/outcome")
def await_outcome(request: Request, service: TheService, _: ThePerson, document: DocumentId) -> Response:
    """Leads to the document once the workers have tried what the coder asked for."""
    with service.ledger.read() as connection:
        if not holds.is_being_tried(connection, document):
            return redirect(f"{ROOT}/{document}")
    page = render(request, "waiting.html", document=document)
    page.headers["Refresh"] = "1"
    return page


def _kind_of(file: Attachment) -> tuple[str, str | None]:
    return next((kind for start, kind in _FILES.items() if re.match(start, file.data[:1024])), ("bin", None))


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ChangeRefusedError as error:
        raise HTTPException(409, str(error)) from None
