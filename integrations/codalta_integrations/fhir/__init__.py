"""FHIR R4: documents in, and Conditions and Procedures out."""
