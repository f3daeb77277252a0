"""Settings that load and are still wrong."""

import difflib
import os
import ssl
from collections.abc import Iterable, Iterator
from pathlib import Path

from codalta_worker.doctor.finding import Finding, failed, ok, warning
from codalta_worker.settings import PREFIX, Settings, variable

_FILES = (
    "mllp_tls_certificate",
    "mllp_tls_key",
    "mllp_tls_client_ca",
    "http_tls_certificate",
    "http_tls_key",
    "fhir_ca_file",
    "fhir_private_key",
)


def unknown_variables(names: Iterable[str]) -> Iterator[Finding]:
    """The service ignores them without a word."""
    for name in sorted(names):
        field = name.lower().removeprefix(PREFIX.lower())
        if name.upper().startswith(PREFIX) and field not in Settings.model_fields:
            alike = difflib.get_close_matches(field, Settings.model_fields, n=1)
            remedy = f"Did you mean {variable(alike[0])}?" if alike else "docs/settings.md lists the settings."
            yield warning(f"{name} is not a setting", remedy)


def check(settings: Settings) -> Iterator[Finding]:
    findings = [*_files(settings)] or [*_certificates(settings)]
    findings += _data_folder(settings)
    if settings.fhir_url and not (settings.patient_system or settings.authorities):
        findings.append(
            warning(
                "a report whose patient number names no identifier system will be held",
                "Set CODALTA_PATIENT_SYSTEM to the system of PID-3 on the FHIR server.",
            )
        )
    yield from findings or [ok("valid")]


def _files(settings: Settings) -> Iterator[Finding]:
    for field in _FILES:
        if path := getattr(settings, field):
            try:
                path.read_bytes()
            except OSError as error:
                yield failed(f"{path}: {error.strerror}", f"Set {variable(field)} to a file that this user can read.")


def _certificates(settings: Settings) -> Iterator[Finding]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    for prefix in ("mllp_tls_", "http_tls_"):
        if certificate := getattr(settings, f"{prefix}certificate"):
            try:
                # Without a password, OpenSSL would prompt for one.
                context.load_cert_chain(certificate, getattr(settings, f"{prefix}key"), password="")
            except OSError:
                yield failed(
                    f"{variable(f'{prefix}certificate')} and {variable(f'{prefix}key')} are not a usable pair",
                    "Give a PEM certificate and its own PEM key, with no passphrase.",
                )
    if settings.mllp_tls_client_ca:
        try:
            context.load_verify_locations(settings.mllp_tls_client_ca)
        except OSError:
            yield failed("CODALTA_MLLP_TLS_CLIENT_CA holds no certificate", "Give the authority's PEM certificate.")


def _data_folder(settings: Settings) -> Iterator[Finding]:
    uses = {"the ledger": not settings.database_url, "the outbox": not settings.fhir_url}
    if (kept := [use for use, needed in uses.items() if needed]) and not can_write_in(settings.data_dir):
        yield failed(
            f"{settings.data_dir} is to hold {' and '.join(kept)}, and cannot be written to",
            "Set CODALTA_DATA_DIR to a folder that this user can write to.",
        )


def can_write_in(folder: Path) -> bool:
    """True also of a folder that can be made."""
    folder = folder.absolute()
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
