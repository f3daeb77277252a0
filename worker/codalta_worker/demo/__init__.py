"""`codalta demo`. The reports are model-written, and their patients do not exist."""
