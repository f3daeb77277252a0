"""Scoring packs against coded documents."""
