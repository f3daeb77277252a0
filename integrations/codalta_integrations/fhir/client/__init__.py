"""Requests to a FHIR server: HTTP, access tokens, and finding a patient or an encounter."""
