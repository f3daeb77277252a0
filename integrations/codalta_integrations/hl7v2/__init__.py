"""HL7 v2: MDM and ORU messages, their acknowledgements, and MLLP."""
