"""The routes of the head of coding's page."""

import io
from collections import Counter
from datetime import date, datetime, timedelta
from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from codalta_worker.domain.audit import AuditAction
from codalta_worker.exports.files import write_csv
from codalta_worker.ledger import audit
from codalta_worker.review import figures_table, worklist
from codalta_worker.review.figures import Figures, Scope, gather
from codalta_worker.review.worklist import Filters
from codalta_worker.web.review_page.lists import address
from codalta_worker.web.review_page.rendering import ROOT, PageRoute, render
from codalta_worker.web.review_page.sign_in import ThePerson
from codalta_worker.web.service import Service, TheService

router = APIRouter(prefix=ROOT, route_class=PageRoute)

_MOST_BARS = 93
_Scope = Annotated[Scope, Query()]


@router.get("/figures")
def show_figures(request: Request, service: TheService, _: ThePerson, scope: _Scope) -> Response:
    figures = _figures(service, scope)
    with service.ledger.read() as connection:
        services = worklist.services(connection)
    unit, bars = _bars(figures.signed)
    return render(
        request,
        "figures.html",
        figures=figures,
        scope=scope,
        services=services,
        unit=unit,
        bars=bars,
        title=request.app.state.codebook.title,
        listed=partial(address, ROOT, Filters(service=scope.service)),
        download=address(f"{ROOT}/figures.csv", scope),
    )


@router.get("/figures.csv")
def export_figures(request: Request, service: TheService, person: ThePerson, scope: _Scope) -> Response:
    figures, file = _figures(service, scope), io.BytesIO()
    count = write_csv(file, figures_table.COLUMNS, figures_table.rows(figures, request.app.state.codebook.title))
    with service.ledger.write() as connection:
        detail = f"figures: {count} rows, from {figures.since} to {figures.until}"
        audit.record(connection, person, AuditAction.EXPORT, None, detail)
    disposition = f'attachment; filename="indicadores-{figures.since}-{figures.until}.csv"'
    return Response(file.getvalue(), 200, {"Content-Disposition": disposition}, "text/csv; charset=utf-8")


def _figures(service: Service, scope: Scope) -> Figures:
    today = datetime.now().astimezone().date()
    if scope.since and scope.since > min(scope.until or today, today):
        raise HTTPException(400, "El periodo empieza después de acabar, o en el futuro.")
    with service.ledger.read() as connection:
        return gather(connection, scope, today)


def _bars(signed: dict[date, int]) -> tuple[str, list[tuple[str, int]]]:
    """By day or, where so many bars could not be read, by week or month."""
    if len(signed) <= _MOST_BARS:
        return "día", [(f"{day:%d/%m}", count) for day, count in signed.items()]
    weekly = len(signed) <= 365
    totals: Counter[str] = Counter()
    for day, count in signed.items():
        totals[f"{day - timedelta(days=day.weekday()):%d/%m/%y}" if weekly else f"{day:%m/%Y}"] += count
    return "semana" if weekly else "mes", list(totals.items())
