"""`codalta export`, on a desk's ledger."""

import csv

from typer.testing import CliRunner

from codalta_worker.cli import app


def run_export(desk, what, file, *options):
    """The file, and the command's notices."""
    environment = {"CODALTA_DATABASE_URL": desk.settings.ledger_url, "CODALTA_DATA_DIR": str(file.parent)}
    result = CliRunner().invoke(app, ["export", what, str(file), *options], env=environment, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return file, result.stderr


def filled(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file, delimiter=";")]
