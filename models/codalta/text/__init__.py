"""Words, sentences and sections. The text never changes: spans point into it."""
