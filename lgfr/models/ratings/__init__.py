"""Models that read ratings only."""
