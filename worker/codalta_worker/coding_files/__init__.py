"""Reading files for `codalta code`, and showing its results."""
