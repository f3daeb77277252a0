"""The head of coding's figures as one table, in Spanish, with a row for each figure."""

from collections.abc import Callable, Iterator

from codalta.codes import Kind
from codalta_worker.review.figures import MOST_CORRECTIONS, Figures
from codalta_worker.review.worklist import Tray

COLUMNS = ("Indicador", "Grupo", "Detalle", "Episodios", "De un total de", "Porcentaje")


def rows(figures: Figures, title: Callable[[str, Kind], str]) -> Iterator[tuple[str, ...]]:
    yield (
        "Periodo de firma",
        f"{figures.since:%d/%m/%Y}",
        f"{figures.until:%d/%m/%Y}",
        *_share(sum(figures.signed.values())),
    )
    for service, counts in figures.backlog.items():
        for band, count in zip(figures.bands, counts, strict=True):
            yield "Pendientes hoy", service or "Sin servicio", band.name, *_share(count, sum(counts))
    yield "Retenidos hoy", "", "", *_share(figures.waiting[Tray.HELD])
    yield "Sin informe hoy", "", "", *_share(figures.waiting[Tray.NO_REPORT])
    for day, count in figures.signed.items():
        yield "Firmados", f"{day:%d/%m/%Y}", "", *_share(count)
    for corrections, count in enumerate(figures.by_corrections):
        group = f"{corrections} o más" if corrections == MOST_CORRECTIONS else str(corrections)
        yield "Correcciones por episodio", group, "", *_share(count, figures.measured)
    for name, codes in (("Código añadido", figures.added), ("Código rechazado", figures.rejected)):
        for (kind, code), count in codes:
            yield name, code, title(code, kind), *_share(count, figures.measured)
    for each in figures.thresholds:
        yield "Firmados sin cambios", f"Confianza ≥ {each.confidence} %", "", *_share(each.unchanged, each.stays)


def _share(count: int, total: int = 0) -> tuple[str, str, str]:
    return (str(count), str(total), f"{100 * count / total:.1f}".replace(".", ",")) if total else (str(count), "", "")
