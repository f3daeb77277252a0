"""Fits the model that builds procedure codes."""
