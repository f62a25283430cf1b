"""Choosing whole groups of videos for the test split, so that each species has about the same share there."""

import numpy as np

from fishannot.model import Array

FREE = -1
_STARTS, _SWAP_CANDIDATES = 8, 16
_NOT_IN_TEST = 0.5
_NOT_IN_TRAIN = 10.0
"""For each species. It exceeds the largest possible cost of imbalance, so no species is given up for balance."""


def balanced(boxes: Array, videos: Array, pinned: Array, share: float) -> Array:
    """Which groups go to the test split.

    `boxes` is (groups, species), and `videos` counts each group's. `pinned` is 0 or 1 where that is decided, or FREE.
    A species is missing from the train split only if `pinned` or `share` forces that, or the test split would be empty.
    """
    free = np.flatnonzero(pinned == FREE)
    if share in (0, 1) or not len(free):
        return np.where(pinned == FREE, share, pinned) == 1
    columns = np.column_stack((boxes, boxes.sum(axis=1), videos))
    search = _Search(columns / columns.sum(axis=0).clip(1), share)
    random = np.random.RandomState(0)  # its numbers never change between versions
    starts = (np.where(pinned == FREE, random.random_sample(len(pinned)) < share, pinned) == 1 for _ in range(_STARTS))
    # From all free groups in train, one move reaches a split with every species in train, if there is one.
    return min((search.improved(start, free) for start in (*starts, pinned == 1)), key=search.cost_of)


class _Search:
    def __init__(self, shares: Array, target: float) -> None:
        """The last two columns are all boxes, and videos."""
        self._shares, self._target, self._found = shares, target, shares.sum(axis=0) > 0
        species = max(shares.shape[1] - 2, 1)
        self._weights = np.append(np.full(shares.shape[1] - 2, 1 / species), (2, 0.5)) * self._found
        self._empty_split_cost = _NOT_IN_TRAIN * (species + 1)
        self._divisible = (shares > 0).sum(axis=0) > 1

    def _cost(self, in_test: Array) -> Array:
        """From each column's share in the test split, along the last axis."""
        none, every = in_test < 1e-9, in_test > 1 - 1e-9
        imbalance = ((in_test - self._target) ** 2 + _NOT_IN_TEST * (none & self._divisible)) @ self._weights
        missing_species = _NOT_IN_TRAIN * every[..., :-2].sum(axis=-1)
        empty_splits = self._empty_split_cost * (2 * every[..., -1] + none[..., -1])
        return (imbalance + missing_species + empty_splits).round(9)

    def cost_of(self, test: Array) -> float:
        return float(self._cost(test @ self._shares))

    def improved(self, test: Array, free: Array) -> Array:
        """Move one group, or else swap two, for as long as that gains."""
        while True:
            now, moves = test @ self._shares, np.where(test[free, None], -1, 1) * self._shares[free]
            costs, goal = self._cost(now + moves), float(self._cost(now)) - 1e-8
            picks = [costs.argmin()]
            if costs.min() >= goal:
                order = np.argsort(costs, kind="stable")
                leaving, joining = (order[test[free[order]] == side][:_SWAP_CANDIDATES] for side in (True, False))
                swaps = self._cost(now + moves[leaving, None] + moves[joining])
                if swaps.min(initial=goal) >= goal:
                    return test
                row, column = np.unravel_index(swaps.argmin(), swaps.shape)
                picks = [leaving[row], joining[column]]
            test[free[picks]] ^= True
