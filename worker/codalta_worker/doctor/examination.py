"""Runs every check, whatever the earlier ones found."""

import os
from collections.abc import Iterator

from codalta.errors import InputError
from codalta_worker import logs
from codalta_worker.doctor import coder, configuration, servers
from codalta_worker.doctor.finding import Finding, failed
from codalta_worker.settings import Settings

_CHECKS = {
    "settings": configuration.check,
    "database": servers.check_database,
    "broker": servers.check_broker,
    "FHIR": servers.check_fhir,
    "device": coder.check_device,
    "pack": coder.check_pack,
}


def examine() -> Iterator[tuple[str, Finding]]:
    # First, because a misspelt name may be why the rest does not load.
    for finding in configuration.unknown_variables(os.environ):
        yield "settings", finding
    try:
        settings = Settings.load()
    except InputError as error:
        yield "settings", failed(error, "Mend that (docs/settings.md) and run this again: the other checks need it.")
        return
    for subject, check in _CHECKS.items():
        try:
            for finding in check(settings):
                yield subject, finding
        except Exception as error:
            # A library's own message may quote an address with its password.
            yield subject, failed(logs.describe(error), "Go over this part's settings. If they are right, report this.")
