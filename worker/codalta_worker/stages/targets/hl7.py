"""Delivery of signed stays to an HL7 v2 receiver, over MLLP."""

import ssl

from codalta.errors import InputError
from codalta_integrations.fhir.errors import RejectedError, UnavailableError
from codalta_integrations.hl7v2 import ack, mllp
from codalta_integrations.hl7v2.outbound import SignedStay, billing_message
from codalta_worker.settings import Settings

_TIMEOUT_SECONDS = 30


class Hl7Target:
    """Its errors are those of FHIR delivery, and are retried alike. None quotes a message or an answer."""

    def __init__(self, settings: Settings) -> None:
        if not settings.hl7_target:
            raise InputError("set CODALTA_HL7_TARGET to the receiver's host:port")
        self._address = settings.hl7_target
        self._tls = _trusting(settings) if settings.hl7_ca_file else None
        self._is_test = settings.accept_test_messages
        # Connecting and answering may each take this long, and both must fit in what is left of a lease.
        self._seconds = min(_TIMEOUT_SECONDS, settings.lease_seconds / 4)

    def send(self, stay: SignedStay) -> None:
        """Returns once the receiver has accepted the stay. Safe to repeat."""
        if not stay.patient.identifiers:
            raise RejectedError("the patient has no number to put in PID-3")
        message = billing_message(stay, is_test=self._is_test)
        try:
            (answer,) = mllp.send([message], *self._address, self._seconds, self._tls)
        except OSError as error:
            raise self._unreachable(error) from None
        code = ack.code_of(answer)
        if code and not ack.is_positive(answer):
            raise RejectedError(f"the HL7 receiver refused the stay ({code})")
        if not (code and ack.answers(answer, message)):
            raise UnavailableError("the HL7 receiver's answer does not acknowledge the message")

    def probe(self) -> None:
        """Connect, and send nothing."""
        try:
            mllp.send([], *self._address, self._seconds, self._tls)
        except OSError as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: OSError) -> UnavailableError:
        return UnavailableError(f"no answer from the HL7 receiver at {self._address}: {type(error).__name__}")


def _trusting(settings: Settings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.hl7_ca_file)
    except OSError as error:
        raise InputError(f"CODALTA_HL7_CA_FILE is unusable: {error.strerror}") from None
