"""The service's rules and values, with no I/O."""
