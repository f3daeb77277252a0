"""The service: ledger, stages, listeners and the command line."""
