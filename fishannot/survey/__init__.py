"""From tracks to a survey's tables: counts and lengths."""
