"""Scoring registered models on held-out rows."""
