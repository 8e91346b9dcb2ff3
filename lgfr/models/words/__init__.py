"""Models that read the words of reviews."""
