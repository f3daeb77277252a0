"""Fitting packs. Nothing that serves imports this."""
