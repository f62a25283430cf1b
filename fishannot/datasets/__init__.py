"""Dataset releases, and the other exports that are folders."""
