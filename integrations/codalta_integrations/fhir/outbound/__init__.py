"""Codes as Conditions and Procedures, on a server or in a Bundle."""
