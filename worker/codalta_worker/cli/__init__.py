"""The `codalta` command. Each module imports its heavy parts inside its commands, so that help is quick."""

import importlib
import pkgutil
import sys

import typer

from codalta.errors import InputError

# Tracebacks with local variables would print reports.
app = typer.Typer(
    help="Code Spanish discharge reports in CIE-10-ES.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _module in pkgutil.iter_modules(__path__):
    if _commands := getattr(importlib.import_module(f"{__name__}.{_module.name}"), "commands", None):
        app.add_typer(_commands)


def main() -> None:
    try:
        app()
    except InputError as error:
        sys.exit(f"codalta: {error}")
