"""What can go wrong with a server, sorted by what the caller should do. No message holds patient data."""


class FhirError(Exception):
    pass


class UnavailableError(FhirError):
    """No fault of the document: an outage, a rate limit, a wrong address or refused credentials."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        # Not None when the server says that it is busy. Zero if it names no time.
        self.retry_after = retry_after


class NotOfferedError(UnavailableError):
    """The server forbids this kind of request, or does not implement it."""


class RejectedError(FhirError):
    """The server refuses this request."""


class SeveralCopiesError(RejectedError):
    """A conditional create finds its resource more than once."""


class NoMatchError(FhirError):
    """The patient or the encounter is not on the server, though it may yet arrive."""


class AmbiguousError(FhirError):
    """Several patients or encounters match, the encounter is another patient's, or no identifier has a known system."""


class ForeignEncounterError(AmbiguousError):
    """The encounter is another patient's."""
