"""HL7 v2 messages, read into submissions. `events.py` lists the trigger events."""
