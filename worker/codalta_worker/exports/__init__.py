"""What `codalta export` writes, one module for each kind of file, and a report's codes as JSON."""
