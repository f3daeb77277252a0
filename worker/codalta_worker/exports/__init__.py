"""What `codalta export` writes: one module for each kind of file, with its columns."""
