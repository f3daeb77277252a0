"""The SQL ledger, which owns every document and all pending work."""
