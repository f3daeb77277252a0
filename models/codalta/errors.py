"""Errors that a user can mend."""


class InputError(Exception):
    """A file, setting or text is unusable. The message names the cause and never quotes a report."""
