"""The `codalta` command. Each module imports its heavy parts inside its commands, so that help is quick."""

import atexit
import gc
import sys

import typer

from codalta.errors import InputError
from codalta_worker.cli import (
    audit,
    benchmark,
    catalog,
    code,
    evaluate,
    explain,
    export,
    feeds,
    ledger,
    reconcile,
    search,
    service,
    skipped,
    train,
)

# Tracebacks with local variables would print reports.
app = typer.Typer(
    help="Code Spanish discharge reports in CIE-10-ES.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# In the order of the help.
_ON_FILES = (code, search, audit, evaluate, train, explain, catalog, benchmark)
_ON_THE_SERVICE = (service, ledger, reconcile, skipped, feeds, export)
for _module in (*_ON_FILES, *_ON_THE_SERVICE):
    app.add_typer(_module.commands)


def main() -> None:
    # Or Python would walk all the models' objects as it ends, for a tenth of a short command's time.
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        sys.exit(f"codalta: {error}")
