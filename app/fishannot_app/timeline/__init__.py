"""A count graph of the whole video, above a bar for each track in a stretch of it."""
