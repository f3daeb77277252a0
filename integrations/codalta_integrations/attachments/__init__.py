"""The text of plain, PDF, RTF, HTML and CDA attachments."""
