"""A card for each track, to name, accept or delete them by the page."""
