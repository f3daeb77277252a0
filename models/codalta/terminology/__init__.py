"""Which codes exist, what they mean and how they relate."""
