"""The text of plain, PDF, RTF, HTML and CDA attachments."""

from codalta_integrations.attachments.errors import Obstacle, UnreadableError
from codalta_integrations.attachments.extraction import extract_text

__all__ = ["Obstacle", "UnreadableError", "extract_text"]
