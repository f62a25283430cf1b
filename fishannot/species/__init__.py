"""Naming the species of tracks."""
