"""The single-level network of model format 1."""
