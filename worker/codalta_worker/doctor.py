"""The checks of `codalta doctor`. They change nothing, read no patient's data and show no secret."""

import difflib
import os
import ssl
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import sqlalchemy as sa
from kombu.exceptions import OperationalError

from codalta.errors import InputError
from codalta.mentions.neural.runner import uses_gpu
from codalta_integrations.attachments.pages.tesseract import missing_part
from codalta_integrations.fhir.errors import FhirError
from codalta_worker import options
from codalta_worker.ledger import schema
from codalta_worker.ledger.database import Ledger, LedgerUnavailableError
from codalta_worker.ledger.probe import require_writable
from codalta_worker.ledger.tables import documents
from codalta_worker.monitoring import logs
from codalta_worker.runtime import broker
from codalta_worker.settings import PREFIX, Settings, variable
from codalta_worker.stages.coding import load_coders
from codalta_worker.stages.targets.hl7 import Hl7Target

_FILES = (
    "mllp_tls_certificate",
    "mllp_tls_key",
    "mllp_tls_client_ca",
    "http_tls_certificate",
    "http_tls_key",
    "fhir_ca_file",
    "fhir_private_key",
    "hl7_ca_file",
)
_REACH = "that the server is up, and that no firewall or network policy blocks its port"
_SEARCHED = ("Patient", "Encounter", "DocumentReference", "Condition", "Procedure", "Provenance", "Device")
_NOBODY = [("_id", "00000000-0000-4000-8000-000000000000")]
_SAMPLE = "DIAGNÓSTICO PRINCIPAL\nNeumonía.\n\nOTROS DIAGNÓSTICOS\nHipertensión arterial."


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True, kw_only=True, slots=True)
class CheckResult:
    severity: Severity
    fact: str
    remedy: str = ""


def _ok(fact: str) -> CheckResult:
    return CheckResult(severity=Severity.OK, fact=fact)


def _warning(fact: str, remedy: str) -> CheckResult:
    return CheckResult(severity=Severity.WARNING, fact=fact, remedy=remedy)


def _failed(fact: object, remedy: str) -> CheckResult:
    return CheckResult(severity=Severity.FAILED, fact=str(fact), remedy=remedy)


def examine() -> Iterator[tuple[str, CheckResult]]:
    """Run every check, whatever the earlier ones found. Yields each result with its subject."""
    # First, because a misspelt name may be why the rest does not load.
    for result in _unknown_variables(os.environ):
        yield "settings", result
    try:
        settings = Settings.load()
    except InputError as error:
        yield "settings", _failed(error, "Mend that (docs/settings.md) and run this again: the other checks need it.")
        return
    checks = {
        "settings": check_settings,
        "database": check_database,
        "broker": check_broker,
        "FHIR": check_fhir,
        "HL7": check_hl7,
        "device": check_device,
        "pack": check_pack,
        "scans": check_scans,
    }
    for subject, check in checks.items():
        try:
            for result in check(settings):
                yield subject, result
        except Exception as error:
            # A library's own message may quote an address with its password.
            yield (
                subject,
                _failed(logs.describe(error), "Go over this part's settings. If they are right, report this."),
            )


def _unknown_variables(names: Iterable[str]) -> Iterator[CheckResult]:
    """A warning for each CODALTA_* variable that is no setting, which the service would silently ignore."""
    for name in sorted(names):
        field = name.lower().removeprefix(PREFIX.lower())
        if name.upper().startswith(PREFIX) and field not in Settings.model_fields:
            alike = difflib.get_close_matches(field, Settings.model_fields, n=1)
            remedy = f"Did you mean {variable(alike[0])}?" if alike else "docs/settings.md lists the settings."
            yield _warning(f"{name} is not a setting", remedy)


def check_settings(settings: Settings) -> Iterator[CheckResult]:
    results = [*_files(settings)] or [*_certificates(settings)]
    results += _data_folder(settings)
    if settings.fhir_url and not (settings.patient_system or settings.authorities):
        results.append(
            _warning(
                "a report whose patient number names no identifier system will be held",
                "Set CODALTA_PATIENT_SYSTEM to the system of PID-3 on the FHIR server.",
            )
        )
    yield from results or [_ok("valid")]


def _files(settings: Settings) -> Iterator[CheckResult]:
    for field in _FILES:
        if path := getattr(settings, field):
            try:
                path.read_bytes()
            except OSError as error:
                yield _failed(f"{path}: {error.strerror}", f"Set {variable(field)} to a file that this user can read.")


def _certificates(settings: Settings) -> Iterator[CheckResult]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    for prefix in ("mllp_tls_", "http_tls_"):
        if certificate := getattr(settings, f"{prefix}certificate"):
            try:
                # Without a password, OpenSSL would prompt for one.
                context.load_cert_chain(certificate, getattr(settings, f"{prefix}key"), password="")
            except OSError:
                yield _failed(
                    f"{variable(f'{prefix}certificate')} and {variable(f'{prefix}key')} are not a usable pair",
                    "Give a PEM certificate and its own PEM key, with no passphrase.",
                )
    if settings.mllp_tls_client_ca:
        try:
            context.load_verify_locations(settings.mllp_tls_client_ca)
        except OSError:
            yield _failed("CODALTA_MLLP_TLS_CLIENT_CA holds no certificate", "Give the authority's PEM certificate.")


def _data_folder(settings: Settings) -> Iterator[CheckResult]:
    uses = {
        "the ledger": not settings.database_url,
        "the outbox": not settings.fhir_url and settings.outbox is not False,
    }
    if (kept := [use for use, needed in uses.items() if needed]) and not _can_write_in(settings.data_dir):
        yield _failed(
            f"{settings.data_dir} is to hold {' and '.join(kept)}, and cannot be written to",
            "Set CODALTA_DATA_DIR to a folder that this user can write to.",
        )


def _can_write_in(folder: Path) -> bool:
    """Whether this user can write to the folder, or create it."""
    folder = folder.absolute()
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def check_database(settings: Settings) -> Iterator[CheckResult]:
    if not settings.ledger_url.startswith("sqlite"):
        yield _ledger(settings, "PostgreSQL")
        return
    file = Path(sa.make_url(settings.ledger_url).database or "")
    if not _can_write_in(file.parent):
        yield _failed(f"{file.parent} cannot be written to", "Mend its permissions, or put the ledger elsewhere.")
    elif file.exists():
        yield _ledger(settings, f"SQLite at {file}")
    else:
        yield _ok(f"SQLite; the first start creates {file}")


def _ledger(settings: Settings, name: str) -> CheckResult:
    try:
        with Ledger(settings.ledger_url) as ledger:
            with ledger.read() as connection:
                if failure := _check_writable(connection):
                    return failure
                if not sa.inspect(connection).has_table(documents.name):
                    return _warning(
                        f"{name} answers, and holds no ledger",
                        "The first start or `codalta migrate` creates it. If there was one, this is another database.",
                    )
            schema.require_current(ledger)
            try:
                require_writable(ledger)
            except LedgerUnavailableError as error:
                return _failed(error, f"{name} can be read, but not written: free its disk, or mend its permissions.")
    except LedgerUnavailableError as error:
        return _failed(error, f"Check the host, database, user and password in CODALTA_DATABASE_URL, {_REACH}.")
    except InputError as error:
        return _failed(error, "Give Codalta a UTF8 database of its own, and run the same version everywhere.")
    except sa.exc.DBAPIError as error:
        return _failed(
            f"{name} cannot be read: {type(error.orig).__name__}",
            "Check that CODALTA_DATABASE_URL names Codalta's own database, and the user who owns its tables.",
        )
    return _ok(f"{name}, with an up-to-date ledger")


def _check_writable(connection: sa.Connection) -> CheckResult | None:
    if connection.dialect.name != "postgresql":
        return None
    if connection.scalar(sa.select(sa.func.current_setting("transaction_read_only"))) == "on":
        return _failed("PostgreSQL is read-only", "Name the primary server in CODALTA_DATABASE_URL, not a standby.")
    if not connection.scalar(sa.select(sa.func.has_schema_privilege(sa.func.current_schema(), "CREATE"))):
        return _failed(
            "this user may not create tables, so no migration can run",
            "Make the user in CODALTA_DATABASE_URL the owner: ALTER DATABASE name OWNER TO user.",
        )
    return None


def check_broker(settings: Settings) -> Iterator[CheckResult]:
    if not settings.broker_url:
        yield _ok("none, which suits `codalta serve`; `listen` and `worker` need CODALTA_BROKER_URL")
        return
    connection = broker.connect(broker.celery_app(settings))
    try:
        connection.ensure_connection(max_retries=0)
    except (OperationalError, *connection.connection_errors, *connection.channel_errors) as error:
        yield _failed(error, f"Check the host and password in CODALTA_BROKER_URL, {_REACH}.")
    else:
        yield _ok(f"{connection.hostname} answers")
    finally:
        connection.collect(socket_timeout=0)


def check_fhir(settings: Settings) -> Iterator[CheckResult]:
    if not settings.fhir_url:
        bundles = "no Bundle is kept" if settings.outbox is False else f"Bundles go to {settings.outbox_dir}"
        yield _ok(f"none, so {bundles}; set CODALTA_FHIR_URL to write to a server")
        return
    try:
        with options.fhir_client(settings) as client:
            for resource_type in _SEARCHED:
                next(client.search(resource_type, _NOBODY), None)
    except (FhirError, InputError) as error:
        yield _failed(error, _fhir_remedy(str(error)))
    else:
        yield _ok(f"{settings.fhir_url} answers searches (the right to write is not tried)")


def _fhir_remedy(problem: str) -> str:
    if problem.startswith("cannot reach"):
        return f"Check CODALTA_FHIR_URL, {_REACH}. A private certificate authority goes in CODALTA_FHIR_CA_FILE."
    return (
        "Check that CODALTA_FHIR_URL is the R4 base address, and that the CODALTA_FHIR_* credentials "
        f"may search {', '.join(_SEARCHED)}."
    )


def check_hl7(settings: Settings) -> Iterator[CheckResult]:
    if not settings.hl7_target:
        yield _ok("no receiver; set CODALTA_HL7_TARGET to send signed stays over MLLP")
        return
    try:
        Hl7Target(settings).probe()
    except (FhirError, InputError) as error:
        yield _failed(
            error, f"Check CODALTA_HL7_TARGET, {_REACH}. For TLS, CODALTA_HL7_CA_FILE must name its authority."
        )
    else:
        yield _ok(f"{settings.hl7_target} takes connections (no message is sent)")


def check_device(settings: Settings) -> Iterator[CheckResult]:
    if settings.method == settings.backfill_method == "lexicon":
        yield _ok("the CPU, which is all that the lexicon uses")
        return
    try:
        yield _ok("a CUDA GPU" if uses_gpu(settings.device) else "the CPU")
    except InputError as error:
        yield _failed(
            error, "Use the GPU image or the `gpu` extra where `nvidia-smi` lists a GPU, or set CODALTA_DEVICE=cpu."
        )


def check_scans(settings: Settings) -> Iterator[CheckResult]:
    if missing := missing_part():
        remedy = "Install Debian's tesseract-ocr and tesseract-ocr-spa where the coding worker runs."
        yield _warning(f"{missing} is not installed, so a scanned report will be held", remedy)
    else:
        yield _ok("Tesseract has its Spanish data")


def check_pack(settings: Settings) -> Iterator[CheckResult]:
    try:
        coding = load_coders(settings)[settings.method].code(_SAMPLE)
    except InputError as error:
        yield _failed(
            error,
            "Mend what that names: CODALTA_PACK (a whole folder from `codalta train`, or unset for the shipped pack), "
            "a file under CODALTA_SITE_DIR, or the device.",
        )
        return
    name = f"{settings.pack or 'the shipped pack'} ({coding.pack})"
    if settings.site:
        name += f", with the site folder {settings.site},"
    if coding.proposed:
        yield _ok(f"{name} coded a sample as {', '.join(code.code for code in coding.proposed)}")
    else:
        yield _warning(f"{name} proposed nothing for a sample of pneumonia", "Score it with `codalta evaluate`.")
