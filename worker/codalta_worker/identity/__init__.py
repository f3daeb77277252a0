"""Which messages are about one document, when a sender names it in several ways. No I/O."""
