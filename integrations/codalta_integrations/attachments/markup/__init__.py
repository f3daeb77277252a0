"""Formats whose markup gives the order of the text: HTML, CDA, RTF, Word and OpenDocument."""
