"""Which labels count for a video. Counts, releases and training all use this one policy."""
