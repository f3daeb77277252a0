"""Fit the network and what surrounds it. Needs the `train` extra."""
