"""Every setting, read from `CODALTA_*` environment variables. docs/settings.md lists them."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from codalta.errors import InputError

PREFIX = "CODALTA_"


def _items(value: object) -> object:
    """A list, from a string separated by commas, semicolons or line ends."""
    return [item.strip() for item in re.split(r"[,;\n]", value) if item.strip()] if isinstance(value, str) else value


def _pairs(value: object) -> object:
    if not isinstance(items := _items(value), list):
        return value
    pairs = [[part.strip() for part in item.split("=", 1)] for item in items]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError("write each entry as AUTHORITY=SYSTEM")
    if len(dict(pairs)) < len(pairs):
        raise ValueError("an authority is named twice")
    return dict(pairs)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _address(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(
        r"(?:((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)|\[([\da-fA-F:.]+)\]):(\d{1,5})", value.strip(), re.ASCII
    )
    if not match or not 0 < int(match[3]) <= 65535:
        raise ValueError("must be host:port, as in engine.example.org:2575")
    return Address(match[1] or match[2], int(match[3]))


def _has_plain_host(url: str) -> bool:
    """Whether the host and port parse cleanly. If not, part of the password may be taken for them and logged."""
    try:
        address = urlsplit(url)
        _ = address.port
    except ValueError:
        return False
    return address.netloc.count("@") <= 1 and "@" not in address.path


_LOWER_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Method = Annotated[Literal["fused", "lexicon"], _LOWER_CASE]
_Port = Annotated[int, Field(ge=0, le=65535)]
_Path = Annotated[Path, BeforeValidator(lambda value: Path(value).expanduser())]

_SCHEMES = {
    "database_url": ("sqlite", "postgresql", "postgres", "postgresql+psycopg"),
    "broker_url": ("redis", "rediss", "amqp", "amqps"),
    "fhir_url": ("http", "https"),
    "fhir_token_url": ("http", "https"),
    "public_url": ("http", "https"),
    "oidc_issuer": ("http", "https"),
}
# A setting on the left is useless without the one on the right.
_NEEDS = (
    ("mllp_tls_certificate", "mllp_tls_key"),
    ("mllp_tls_key", "mllp_tls_certificate"),
    ("mllp_tls_client_ca", "mllp_tls_certificate"),
    ("http_tls_certificate", "http_tls_key"),
    ("http_tls_key", "http_tls_certificate"),
    ("fhir_client_secret", "fhir_client_id"),
    ("fhir_private_key", "fhir_client_id"),
    ("fhir_private_key", "fhir_key_id"),
    ("poll", "fhir_url"),
    ("hl7_ca_file", "hl7_target"),
    *(("oidc_issuer", needed) for needed in ("oidc_client_id", "oidc_client_secret", "oidc_group", "public_url")),
    *((given, "oidc_issuer") for given in ("oidc_client_id", "oidc_client_secret", "oidc_group")),
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, str_strip_whitespace=True, allow_inf_nan=False
    )

    data_dir: _Path = Path("codalta-data")
    site_dir: _Path = Field(default_factory=lambda given: given["data_dir"] / "site")
    pack: _Path | None = None
    device: Annotated[Literal["auto", "cpu", "cuda"], _LOWER_CASE] = "auto"
    method: _Method = "fused"
    backfill_method: _Method = Field(default_factory=lambda given: given["method"])
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _LOWER_CASE] = "info"

    database_url: SecretStr | None = None
    require_postgresql: bool = False
    broker_url: SecretStr | None = None
    retention_days: PositiveFloat | None = None
    replay_days: PositiveFloat = 7

    host: str = "127.0.0.1"
    mllp_port: _Port = 2575
    mllp_tls_certificate: _Path | None = None
    mllp_tls_key: _Path | None = None
    mllp_tls_client_ca: _Path | None = None
    http_port: _Port = 8000
    http_tls_certificate: _Path | None = None
    http_tls_key: _Path | None = None
    api_token: Annotated[SecretStr, Field(min_length=1)] | None = None
    document_types: Annotated[frozenset[str] | None, NoDecode, BeforeValidator(_items)] = None
    note_types: Annotated[frozenset[str] | None, NoDecode, BeforeValidator(_items)] = None
    accept_test_messages: bool = False

    max_message_bytes: PositiveInt = 16_000_000
    max_attachment_bytes: PositiveInt = 10_000_000
    max_connections: PositiveInt = 64
    idle_seconds: PositiveFloat = 3600
    message_seconds: PositiveFloat = 60
    parse_seconds: PositiveFloat = 30
    code_requests: Annotated[int, Field(ge=0)] = 16
    code_seconds: PositiveFloat = 30
    code_warm: bool = False

    outbox: bool | None = None
    fhir_url: str | None = None
    fhir_ca_file: _Path | None = None
    fhir_timeout_seconds: PositiveFloat = 20
    fhir_token: SecretStr | None = None
    fhir_client_id: str | None = None
    fhir_client_secret: SecretStr | None = None
    fhir_private_key: _Path | None = None
    fhir_key_id: str | None = None
    fhir_token_url: str | None = None
    fhir_scope: str | None = None
    poll: bool | None = None
    poll_seconds: PositiveFloat = 60
    poll_overlap_seconds: PositiveFloat = 300

    hl7_target: Annotated[Address | None, NoDecode, BeforeValidator(_address)] = None
    hl7_ca_file: _Path | None = None

    patient_system: str | None = None
    encounter_system: str | None = None
    authorities: Annotated[dict[str, str], NoDecode, BeforeValidator(_pairs)] = {}
    diagnosis_system: str | None = None
    procedure_system: str | None = None
    patient_wait_seconds: PositiveFloat = 86_400

    hold_until_signed: bool = False
    public_url: str | None = None
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_group: str | None = None
    oidc_groups_claim: str = "groups"
    oidc_scope: str = "openid profile"

    coder_processes: Annotated[int, Field(ge=1, le=64)] | None = None
    stays_in_flight: Annotated[int, Field(ge=1, le=128)] = 16
    batch_size: PositiveInt = 16
    lease_seconds: PositiveFloat = 120
    # At least two, since the first may be spent in a batch that another document broke.
    max_attempts: Annotated[int, Field(ge=2)] = 5
    max_backoff_seconds: PositiveFloat = 300
    metrics_port: _Port | None = None
    heartbeat_file: _Path | None = None

    @classmethod
    def load(cls) -> Self:
        """The environment's settings. An error names the variable and not its value, which may be a secret."""
        try:
            return cls()
        except ValidationError as error:
            problems = [
                f"{variable(str(problem['loc'][0]))}: {problem['msg']}" if problem["loc"] else problem["msg"]
                for problem in error.errors()
                if problem["type"] != "default_factory_not_called"
            ]
            raise InputError("; ".join(problems).replace("Value error, ", "")) from None

    @property
    def ledger_url(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{(self.data_dir / 'ledger.sqlite3').absolute()}"

    @property
    def site(self) -> Path | None:
        """The site folder for the coder. The default one need not exist; one that was named must."""
        return self.site_dir if "site_dir" in self.model_fields_set or self.site_dir.exists() else None

    @property
    def outbox_dir(self) -> Path:
        return self.data_dir / "outbox"

    def overridden(self, pack: Path | None, site: Path | None, method: str | None = None) -> Self:
        """With those of a command's options that were given. A command has no backfill."""
        given = {"pack": pack, "site_dir": site, "method": method, "backfill_method": method or self.method}
        return self.model_copy(update={name: value for name, value in given.items() if value})

    @field_validator(*_SCHEMES)
    @classmethod
    def _known_scheme(cls, value: str | SecretStr | None, info: ValidationInfo) -> str | SecretStr | None:
        if value is None:
            return None
        url = value.get_secret_value() if isinstance(value, SecretStr) else value
        schemes = _SCHEMES[str(info.field_name)]
        if url.partition("://")[0] not in schemes or not url.partition("://")[2]:
            raise ValueError(f"must start with one of {', '.join(f'{scheme}://' for scheme in schemes)}")
        if url.startswith("sqlite") and (not url.startswith("sqlite:///") or url[10:] in ("", ":memory:")):
            raise ValueError("must name a file, as in sqlite:////var/lib/codalta/ledger.sqlite3")
        if not url.startswith("sqlite") and not _has_plain_host(url):
            raise ValueError("has an unreadable host or port; percent-encode any / ? # [ @ in the password")
        if isinstance(value, str) and urlsplit(url).username:
            raise ValueError("must hold no user or password; see the CODALTA_FHIR_* credentials")
        return value

    @model_validator(mode="after")
    def _has_destination(self) -> Self:
        if self.outbox is False and not (self.fhir_url or self.hl7_target):
            raise ValueError(f"with {variable('outbox')} off, set {variable('fhir_url')} or {variable('hl7_target')}")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for given, needed in _NEEDS:
            if getattr(self, given) and not getattr(self, needed):
                raise ValueError(f"{variable(given)} needs {variable(needed)}")
        if self.require_postgresql and self.ledger_url.startswith("sqlite"):
            raise ValueError(f"{variable('database_url')} must be a postgresql:// address: SQLite serves one host only")
        issuer = urlsplit(self.oidc_issuer or "")
        if issuer.scheme == "http" and issuer.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError(f"{variable('oidc_issuer')} must be an https:// address")
        if urlsplit(self.public_url or "").path.strip("/"):
            raise ValueError(f"{variable('public_url')} must have no path, as in https://codalta.example")
        credentials = ("fhir_token", "fhir_client_secret", "fhir_private_key")
        if sum(getattr(self, name) is not None for name in credentials) > 1:
            raise ValueError(f"set only one of {', '.join(map(variable, credentials))}")
        if self.fhir_client_id and not (self.fhir_client_secret or self.fhir_private_key):
            raise ValueError(f"{variable('fhir_client_id')} needs {' or '.join(map(variable, credentials[1:]))}")
        # A step that outlived its lease would run beside the worker that took the job over.
        for step in ("fhir_timeout_seconds", "parse_seconds"):
            if 2 * getattr(self, step) > self.lease_seconds:
                raise ValueError(f"{variable('lease_seconds')} must be at least twice {variable(step)}")
        return self


def variable(field: str) -> str:
    return PREFIX + field.upper()
