"""Models that read the opinions in reviews."""
