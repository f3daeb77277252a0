"""Adverse effects, poisonings and underdosing, by the table of drugs (guidelines I.C.19.e)."""
