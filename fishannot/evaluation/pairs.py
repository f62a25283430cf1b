"""Which true and found boxes overlap, and the best way to pair them, for all frames at once."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from fishannot.model import Array
from fishannot.model.geometry import box_areas

_REACH = 2**22
_PAIRS_AT_ONCE = 100_000
_EDGES_AT_ONCE, _MAX_DENSE_CELLS = 60, 2_000_000


class Pairs(NamedTuple):
    """In the order of the true boxes."""

    true: Array
    found: Array
    iou: Array

    def take(self, wanted: Array) -> Pairs:
        return Pairs(*(column[wanted] for column in self))


def overlapping(
    true_frames: Array, true_boxes: Array, frames: Array, boxes: Array, crowds: Array | None = None
) -> Pairs:
    """Every pair that shares some area. Against a crowd, the IoU is the share of the found box that it covers."""

    def along(frame: Array, x: Array) -> Array:
        """All frames side by side, in whole pixels."""
        return frame * (2 * _REACH + 1) + np.floor(x).clip(-_REACH, _REACH).astype(np.int64)

    lefts = along(frames, boxes[:, 0])
    order = np.argsort(lefts, kind="stable")
    firsts = np.maximum.accumulate(along(frames, boxes[:, 2])[order]).searchsorted(along(true_frames, true_boxes[:, 0]))
    counts = (lefts[order].searchsorted(along(true_frames, true_boxes[:, 2]), "right") - firsts).clip(0)
    ours, theirs = np.ascontiguousarray(true_boxes.T), np.ascontiguousarray(boxes[order].T)
    true_areas, areas = box_areas(true_boxes), box_areas(boxes)[order]
    parts = [Pairs(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for first, stop in pairwise(_edges(np.cumsum(counts) // _PAIRS_AT_ONCE)):
        many = counts[first:stop]
        true = np.repeat(np.arange(first, stop), many)
        found = np.arange(len(true)) + np.repeat(firsts[first:stop] - (np.cumsum(many) - many), many)
        shared = np.ones(len(true))
        for low, high in ((1, 3), (0, 2)):
            side = np.minimum(ours[high, true], theirs[high, found]) - np.maximum(ours[low, true], theirs[low, found])
            meet = side > 0
            true, found, shared = true[meet], found[meet], shared[meet] * side[meet]
        whole = true_areas[true] + areas[found] - shared
        parts.append(
            Pairs(
                true, order[found], shared / (whole if crowds is None else np.where(crowds[true], areas[found], whole))
            )
        )
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _edges(groups: Array) -> list[int]:
    """Where a sorted array changes, and its two ends."""
    return [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), len(groups)]


def best_matching(rows: Array, columns: Array, weights: Array) -> Array:
    """Which of these edges make the heaviest set that uses no row or column twice. Weights are above 0."""
    chosen, left = np.zeros(len(rows), bool), np.arange(len(rows))
    while len(left):
        # An edge that outweighs its best rivals at both ends together is always right. That settles nearly all.
        these, those, worth = rows[left], columns[left], weights[left]
        sure = worth > _best_rival(these, worth) + _best_rival(those, worth)
        chosen[left[sure]] = True
        left = left[~_among(these, sure) & ~_among(those, sure)]
        if len(left) > 0.8 * len(these):
            break
    if len(left):
        chosen[left[_solved(rows[left], columns[left], weights[left])]] = True
    return chosen


def _among(ends: Array, wanted: Array) -> Array:
    marked = np.zeros(ends.max() + 1, bool)
    marked[ends[wanted]] = True
    return marked[ends]


def _best_rival(ends: Array, weights: Array) -> Array:
    best, second = np.zeros((2, ends.max() + 1))
    np.maximum.at(best, ends, weights)
    leads = weights == best[ends]
    leads &= np.bincount(ends, leads)[ends] == 1
    np.maximum.at(second, ends[~leads], weights[~leads])
    return np.where(leads, second[ends], best[ends])


def _solved(rows: Array, columns: Array, weights: Array) -> Array:
    """The places of the chosen edges. Parts that share no row or column are solved apart, a few at a time."""
    rows, columns = ranks(rows), ranks(columns)
    size = rows.max() + columns.max() + 2
    graph = scipy.sparse.csr_matrix((np.ones(len(rows)), (rows, columns + rows.max() + 1)), shape=(size, size))
    parts = scipy.sparse.csgraph.connected_components(graph, directed=False)[1][rows]
    order = np.argsort(parts, kind="stable")
    parts = parts[order]
    groups = parts.searchsorted(parts) // _EDGES_AT_ONCE
    rows, columns = (ranks_within(groups, ends[order]) for ends in (rows, columns))
    spans = (slice(*span) for span in pairwise(_edges(groups)))
    return order[np.concatenate([assigned(rows[x], columns[x], weights[order[x]]) for x in spans])]


def assigned(rows: Array, columns: Array, weights: Array) -> Array:
    """`best_matching` for a small graph whose rows and columns count from 0."""
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    if height * width <= _MAX_DENSE_CELLS:
        table = np.zeros((height, width))
        table[rows, columns] = weights
        these, those = scipy.optimize.linear_sum_assignment(table, maximize=True)
        partners = np.full(height, -1)
        partners[these] = those
    else:  # each row gets a column of its own, for staying alone
        graph = scipy.sparse.csr_matrix((np.round(weights * 2**20) + 1, (rows, columns)), shape=(height, width))
        padded = scipy.sparse.hstack((graph, scipy.sparse.identity(height)), format="csr")
        partners = scipy.sparse.csgraph.min_weight_full_bipartite_matching(padded, maximize=True)[1].astype(int)
    return partners[rows] == columns


def ranks(values: Array) -> Array:
    """Each value's place among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def ranks_within(groups: Array, ends: Array) -> Array:
    """`ranks`, from 0 in each of some sorted groups."""
    places, starts = ranks(groups * (ends.max() + 1) + ends), _edges(groups)
    return places - np.repeat(np.minimum.reduceat(places, starts[:-1]), np.diff(starts))
