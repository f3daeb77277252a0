"""The HTTP side of a listener."""
