"""Scoring results against the truth."""
