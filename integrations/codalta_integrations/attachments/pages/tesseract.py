"""Whether this machine can read scans."""

import subprocess

PROGRAM = "tesseract"
LANGUAGE = "spa"


def missing_part() -> str | None:
    try:
        languages = subprocess.run([PROGRAM, "--list-langs"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return "Tesseract"
    return None if LANGUAGE in languages.split() else "Tesseract's Spanish data"
