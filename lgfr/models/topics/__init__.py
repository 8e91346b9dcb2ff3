"""Models that read the topics of reviews."""
