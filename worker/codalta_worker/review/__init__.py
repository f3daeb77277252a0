"""What a coder can see and do, apart from HTTP: the worklist, edits, the code search and the Spanish labels."""
