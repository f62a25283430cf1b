"""Where a video belongs in a dataset."""

from typing import NamedTuple

TRAIN, TEST = SPLITS = "Train", "Test"


class Placing(NamedTuple):
    """Either is empty until someone chooses it."""

    split: str = ""
    site: str = ""
