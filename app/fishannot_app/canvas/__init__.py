"""The video with its overlays, and the tools that act on it."""
