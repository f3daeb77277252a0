"""Unofficial Spanish titles, composed from glossaries."""
