"""The text of plain, PDF, RTF, HTML and CDA attachments."""

from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.attachments.extraction import extract_text
from codalta_integrations.obstacles import Obstacle

__all__ = ["Obstacle", "UnreadableError", "extract_text"]
