"""What a report says about a mention: negated, doubtful, planned, a relative's or past."""

from codalta.episode.context.reader import Context, ContextReader, Contexts, Cue

__all__ = ["Context", "ContextReader", "Contexts", "Cue"]
