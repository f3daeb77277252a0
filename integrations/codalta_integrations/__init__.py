"""HL7 v2, FHIR and attachments: what hospital systems send and receive."""
