"""Sources of candidate codes. Each finds every mention, negated or not."""
