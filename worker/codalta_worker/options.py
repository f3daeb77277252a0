"""Builds the integrations' options and the FHIR client from the settings."""

from codalta.errors import InputError
from codalta_integrations.fhir.client.auth import Auth, BearerToken, ClientCredentials, SmartBackend
from codalta_integrations.fhir.client.rest import FhirClient, FhirOptions
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.fhir.outbound.resources import CodeSystems
from codalta_integrations.hl7v2.mllp import MllpOptions, TlsOptions
from codalta_integrations.intake import DISCHARGE_REPORT_TYPES, IntakeOptions
from codalta_worker.settings import Settings


def intake(settings: Settings) -> IntakeOptions:
    return IntakeOptions(
        document_types=settings.document_types or DISCHARGE_REPORT_TYPES,
        note_types=settings.note_types or frozenset(),
        max_attachment_bytes=settings.max_attachment_bytes,
        accepts_tests=settings.accept_test_messages,
    )


def mllp(settings: Settings) -> MllpOptions:
    certificate, key, client_ca = settings.mllp_tls_certificate, settings.mllp_tls_key, settings.mllp_tls_client_ca
    return MllpOptions(
        host=settings.host,
        port=settings.mllp_port,
        max_frame_bytes=settings.max_message_bytes,
        max_connections=settings.max_connections,
        idle_seconds=settings.idle_seconds,
        frame_seconds=settings.message_seconds,
        tls=TlsOptions(certificate=certificate, key=key, client_ca=client_ca) if certificate and key else None,
    )


def identifier_systems(settings: Settings) -> IdentifierSystems:
    return IdentifierSystems(
        patient=settings.patient_system, encounter=settings.encounter_system, authorities=settings.authorities
    )


def code_systems(settings: Settings) -> CodeSystems:
    standard = CodeSystems()
    return CodeSystems(
        diagnosis=settings.diagnosis_system or standard.diagnosis,
        procedure=settings.procedure_system or standard.procedure,
    )


def fhir_client(settings: Settings) -> FhirClient:
    if not settings.fhir_url:
        raise InputError("set CODALTA_FHIR_URL to the FHIR server's base address")
    options = FhirOptions(
        url=settings.fhir_url,
        auth=_credentials(settings),
        timeout_seconds=settings.fhir_timeout_seconds,
        ca_file=settings.fhir_ca_file,
    )
    return FhirClient(options)


def _credentials(settings: Settings) -> Auth | None:
    client_id, token_url, scope = settings.fhir_client_id, settings.fhir_token_url, settings.fhir_scope
    if settings.fhir_token:
        return BearerToken(token=settings.fhir_token.get_secret_value())
    if client_id and settings.fhir_client_secret:
        secret = settings.fhir_client_secret.get_secret_value()
        return ClientCredentials(client_id=client_id, client_secret=secret, token_url=token_url, scope=scope)
    if client_id and settings.fhir_private_key and settings.fhir_key_id:
        key, key_id = settings.fhir_private_key, settings.fhir_key_id
        return SmartBackend(client_id=client_id, private_key=key, key_id=key_id, token_url=token_url, scope=scope)
    return None
