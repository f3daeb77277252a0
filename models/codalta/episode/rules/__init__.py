"""Coding rules that apply to every chapter of the classification."""
