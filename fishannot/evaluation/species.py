"""How often the species is right."""

from typing import NamedTuple

import numpy as np

from fishannot.model import Array

BACKGROUND = "background"


class Confusion(NamedTuple):
    """Boxes by true class (rows) and found class (columns). The last class is the background."""

    names: list[str]
    counts: Array

    @classmethod
    def of(cls, names: list[str], true: Array, found: Array) -> Confusion:
        """Each value is a place in `names`, or -1 for the background."""
        size = len(names) + 1
        counts = np.bincount(true % size * size + found % size, minlength=size * size).reshape(size, size)
        used = np.flatnonzero((counts.sum(axis=0) + counts.sum(axis=1))[:-1]).tolist()
        order = sorted(used, key=lambda place: (-counts[place].sum(), names[place]))
        return cls([*(names[place] for place in order), BACKGROUND], counts[np.ix_([*order, -1], [*order, -1])])

    @property
    def mcc(self) -> float:
        return _matthews(self.counts)

    @property
    def mcc_of_matched(self) -> float:
        """Of the fish that were found, which leaves detection out of it."""
        return _matthews(self.counts[:-1, :-1])


def _matthews(counts: Array) -> float:
    """Gorodkin's form for many classes. It is 0 where either side has one class only."""
    true, found, total = counts.sum(axis=1) * 1.0, counts.sum(axis=0) * 1.0, float(counts.sum())
    spread = (total**2 - found @ found) * (total**2 - true @ true)
    return float((np.trace(counts) * total - true @ found) / np.sqrt(spread)) if spread > 0 else 0.0
