"""Coding rules of one chapter of the classification, or of procedures."""
