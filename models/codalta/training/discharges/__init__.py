"""Learning from reports that carry codes and no evidence spans."""
