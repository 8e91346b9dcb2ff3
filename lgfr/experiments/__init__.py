"""Comparisons, studies, tuning and the report: many trainings on one split."""
