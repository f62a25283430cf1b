"""The multi-scale network of model format 2."""
