"""The error for a document that yields no text."""

from codalta.errors import InputError
from codalta_integrations.obstacles import Obstacle


class UnreadableError(InputError):
    """The document needs a person. Trying again will not help, unless the cause is a time-out."""

    def __init__(self, cause: Obstacle, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
