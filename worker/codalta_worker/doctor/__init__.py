"""The checks of `codalta doctor`. They change nothing, read no patient's data and show no secret."""
