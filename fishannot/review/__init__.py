"""The review queue: finding what may be wrong with a video's tracks, and working through it."""
