"""FHIR documents and subscription notifications, read into submissions."""
