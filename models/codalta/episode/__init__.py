"""From mentions to what a hospital reports: context, then coding rules."""
