"""The detector's loss and training loop."""
