"""Masks from a prompt: SAM, GrabCut, and the target tracker of Follow this fish."""
