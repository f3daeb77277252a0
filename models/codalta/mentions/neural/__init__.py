"""The three neural stages: find entities, classify them, and search the catalogue for the rest."""
