"""Code Spanish discharge reports in CIE-10-ES."""
