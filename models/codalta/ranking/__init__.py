"""From candidates to one calibrated score for each document and code."""
